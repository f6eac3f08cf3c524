"""Networks: their shapes, how they meet an env's spaces, and the compiled code that runs them."""
