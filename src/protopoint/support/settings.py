"""The base of every group of settings: frozen, and a misspelt key is an error."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def first_fault(error: ValidationError) -> str:
    """One line on what is wrong, and where."""
    fault = error.errors()[0]
    place = ".".join(str(part) for part in fault["loc"])
    cause = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
    return " ".join(f"{place}: {cause}".removeprefix(": ").replace("Value error, ", "").split())
