"""Writing a policy as a file for other programs, in the form that its name asks for."""

from pathlib import Path

from neuroevo.disk import replacing
from neuroevo.errors import UsageError, import_extra
from neuroevo.networks.interface import CHOICE
from neuroevo.networks.policy import Policy


def export(policy: Policy, description: str, path: Path, action_masks: bool | None) -> None:
    interface, suffix = policy.interface, path.suffix.lower()
    if action_masks and not (interface.flags or CHOICE in interface.heads["kind"]):
        raise UsageError(f"action masks need discrete actions, and this agent has {interface.action_space}")
    if suffix == ".py":
        from neuroevo.networks.export_python import as_python  # Jinja is slow to import.

        contents = as_python(policy, description).encode()
    elif suffix == ".onnx":
        import_extra("onnx", "onnx")
        from neuroevo.networks.export_onnx import as_onnx

        contents = as_onnx(policy, description, interface.masked if action_masks is None else action_masks)
    else:
        raise UsageError(
            f"the name of an exported file must end in .py or .onnx, not {path.name}. "
            "For torch, call agent.to_torch() in Python"
        )
    with replacing(path) as file:
        file.write(contents)
