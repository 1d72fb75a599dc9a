"""Plug-in weight learners, as the engine's weight learners."""

from functools import partial
from typing import Any, override

from kpca_face.engine.weight_learning.learner import WeightLearner
from kpca_face.errors import KernelError
from kpca_face.plugins.plugin import Plugin
from kpca_face.utils.arrays import Array, Indices


class PluginWeightLearner(WeightLearner):
    """The weight learner that calls `plugin`. Its errors name the file and line of the user's code."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin.name, partial(plugin.function, **dict(plugin.arguments)))
        self._plugin = plugin

    @override
    def call_function(self, gram_matrices: Array, labels: Indices, **optional_inputs: Array) -> Any:
        with self._plugin.translate_errors():
            return super().call_function(gram_matrices, labels, **optional_inputs)

    @override
    def make_error(self, description: str) -> KernelError:
        return self._plugin.make_error(description)
