"""Named steps with declared inputs, in dependency order."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from typing import Any, Literal


@dataclass(frozen=True)
class Node:
    """A step. It is called as `run(*inputs, **options)`, and may depend on nothing else.

    `run` is a named function or class, since its name is part of the step's key in the cache.
    """

    name: str
    run: Callable[..., Any]
    inputs: tuple[str | Mapping[str, str] | None, ...] = ()
    """Other steps, by name. A mapping of names arrives as a mapping of their values, and None as None."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Plain values and parts of the spec."""
    publish: tuple[str, ...] | None = None
    """Where in results.json its value is merged. Without it, the value is only for other steps and figures."""
    side: Literal["analysis", "wall", "plan"] = "analysis"
    """A `plan` step is outcome-blind: its inputs are other such steps, or `wall` steps, which see the
    response and pass on nothing of which row has which value."""
    after: tuple[str, ...] = ()
    """Steps that must have passed first, though their values are not needed."""
    timed_as: str | None = None
    """The step in `--timings` whose work this is part of."""
    loads: str | None = None
    """A slow library that it imports. In `--timings` that is `imports`, as R's `library()` is not a step's work."""
    store: bool = False
    """Whether the value is worth caching. It is then made of plain values, arrays and our own records."""
    on_demand: bool = False
    """Whether it runs only when it is a target, or another step needs it."""
    gathers: Callable[[str], bool] | None = None
    """A test of steps' names. The graph adds, as its last input, the mapping of every step that passes."""

    @property
    def input_names(self) -> list[str]:
        groups = ([entry] if isinstance(entry, str) else entry.values() for entry in self.inputs if entry is not None)
        return [name for group in groups for name in group]

    def call(self, value_of: Callable[[str], Any]) -> Any:
        def argument(entry: str | Mapping[str, str] | None) -> Any:
            if isinstance(entry, Mapping):
                return {key: value_of(name) for key, name in entry.items()}
            return None if entry is None else value_of(entry)

        return self.run(*map(argument, self.inputs), **self.options)


class Graph:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = {node.name: node for node in nodes}
        for node in self.nodes.values():
            if node.gathers:
                found = {name: name for name in self.nodes if node.gathers(name)}
                self.nodes[node.name] = replace(node, inputs=(*node.inputs, found), gathers=None)
        for node in self.nodes.values():
            seeing = [name for name in node.input_names if self.nodes[name].side == "analysis"]
            if node.side == "plan" and seeing:
                raise ValueError(f"The outcome-blind step {node.name} would be handed {', '.join(seeing)}.")

    @property
    def routine(self) -> list[str]:
        return [name for name, node in self.nodes.items() if not node.on_demand]

    def order(self, targets: Collection[str] | None = None, given: Collection[str] = ()) -> list[Node]:
        """The targets (by default every step that is not on demand) and all that they need, each after its inputs.

        A step whose value is `given` needs nothing.
        """
        needs: dict[str, list[str]] = {}
        waiting = list(self.routine if targets is None else targets)
        for name in waiting:
            if name not in needs:
                needs[name] = [] if name in given else [*self.nodes[name].input_names, *self.nodes[name].after]
                waiting += needs[name]
        return [self.nodes[name] for name in TopologicalSorter(needs).static_order()]

    @staticmethod
    def ends(nodes: Collection[Node]) -> set[str]:
        """Those that are wanted for their own sake. The others need only run for one that is not in the cache."""
        feeding = {name for node in nodes for name in node.input_names}
        gates = {name for node in nodes for name in node.after}
        return gates | {n.name for n in nodes if n.store or n.publish is not None or n.name not in feeding}

    def mermaid(self) -> str:
        ids = {name: f"s{number}" for number, name in enumerate(self.nodes)}
        lines = ["flowchart TD", '  subgraph plan["Outcome-blind"]']
        lines += [f'    {ids[n.name]}["{_label(n.name)}"]' for n in self.nodes.values() if n.side == "plan"]
        lines += [
            "  end",
            *(f'  {ids[n.name]}["{_label(n.name)}"]' for n in self.nodes.values() if n.side != "plan"),
        ]
        for node in self.nodes.values():
            lines += [f"  {ids[name]} --> {ids[node.name]}" for name in dict.fromkeys(node.input_names)]
            lines += [f"  {ids[name]} -.-> {ids[node.name]}" for name in node.after]
        return "\n".join(lines)


def _label(name: str) -> str:
    return "".join(char if char.isalnum() or char in " :.-_" else f"#{ord(char)};" for char in name)
