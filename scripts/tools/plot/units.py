"""The units of each model's quantities, as the manual gives them."""

from dataclasses import dataclass

from ..figures import literal

UNITS = {
    "plasma": {"length": "c/ω", "time": "1/ω", "velocity": "c", "E": "m c ω/e", "B": "m ω/e",
               "J": "e n₀ c", "rho": "e n₀", "energy": "n₀ m c² (c/ω)³"},
    "md": {"length": "σ", "time": "σ √(m/ε)", "velocity": "√(ε/m)", "energy": "ε",
           "temperature": "ε/k", "pressure": "ε/σ³"},
    "prk": {"length": "cells", "time": "steps", "velocity": "cells/step"},
}
PURE_NUMBERS = ("particles", "absorbed", "gauss_error")


@dataclass(frozen=True)
class Units:
    model: str

    def of(self, name: str) -> str:
        """The unit of a record, a component, a column, or of length. A pure number has none."""
        kinds = {"energy": "energy", "velocity": "velocity", "speed": "velocity"}
        kind = next((kinds[word] for word in kinds if word in name), name.partition("/")[0])
        return "" if name in PURE_NUMBERS else UNITS.get(self.model, {}).get(kind, "code units")

    def label(self, text: str, name: str = "") -> str:
        """Such as "x (c/ω)"."""
        unit = self.of(name or text)
        return literal(f"{text} ({unit})" if unit else text)
