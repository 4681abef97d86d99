"""Reads the graphs of a gnp-plus checkpoint of format version 1, whose search was mutation alone."""

from gnp_agent.algorithms.plus.mutation.population import usual_nodes
from gnp_agent.algorithms.plus.settings import PlusSettings
from gnp_agent.algorithms.state import Arrays
from gnp_agent.envs.reader import Reader
from gnp_agent.policies.graph.nodes import Genes, Nodes
from gnp_agent.policies.graph.policy import GraphPolicy
from gnp_agent.support.checks import require


def graphs_of_version_1(
    arrays: Arrays, reader: Reader, settings: PlusSettings
) -> tuple[GraphPolicy, list[GraphPolicy]]:
    """Its best graph, and its population. They have the paper's layout, and a step ends at the cap."""
    nodes = Nodes.evenly(
        reader, settings.nodes_per_function or usual_nodes(reader.interface), settings.judgment_cap
    )
    found = []
    for name in ("champion", "genes"):
        keys = [f"{name}.{part}" for part in ("connections", "starts", "thresholds", "values")]
        require(arrays.keys() >= set(keys), "it does not hold the state of gnp-plus")
        nodes.check(genes := Genes(*(arrays[key] for key in keys)))
        found.append([GraphPolicy.of(nodes, genes, graph) for graph in range(len(genes.starts))])
    require(len(found[0]) == 1, "it has no best graph")
    return found[0][0], found[1]
