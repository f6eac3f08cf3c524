"""Showing results: tables, figures, the HTML report, and pictures of controllers."""
