"""The Hopfield network and the synergetic computer."""

from collections.abc import Mapping
from dataclasses import Field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from parallel_nn.cluster.running import Placement
from parallel_nn.data.dataset import Loaded
from parallel_nn.data.labels import matched, numbered
from parallel_nn.errors import InputError
from parallel_nn.estimators.classifier import Classifier, label_column
from parallel_nn.estimators.estimator import Fitted
from parallel_nn.estimators.keywords import chosen, spelling_keywords
from parallel_nn.estimators.read_only import read_only
from parallel_nn.jobs import adding, recalling
from parallel_nn.models.hopfield.model import Hopfield
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.synergetic.model import Synergetic
from parallel_nn.settings.recall import AttentionSettings, RecallSettings


def _spelled(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Attention may be a mapping from labels to values."""
    attention = keywords.get("attention")
    if isinstance(attention, Mapping):
        return {**keywords, "attention": tuple(f"{label}={value}" for label, value in attention.items())}
    return dict(keywords)


class Memory(Classifier):
    model_: Hopfield | Synergetic

    @spelling_keywords
    def recall(self, X: Any, **options: Any) -> Array:
        """The patterns that the probes settle into. Options are those of `parallel-nn recall`, such as noise=0.1."""
        return self._recall(X, options, details=False)["x"]

    @spelling_keywords
    def recall_details(self, X: Any, **options: Any) -> Arrays:
        """All that a recall finds: "x", each probe's "outcome" by name, its final "energy", and more."""
        found = self._recall(X, options, details=True)
        found["outcome"] = np.array(self.model_.outcomes)[found["outcome"]]
        if "order_parameters" in found:
            found["order_parameters"] = found["order_parameters"][:, self._columns]
        for name in {"prediction", "scene"} & found.keys() if len(self._labels) else ():
            found[name] = self._named(found[name].ravel()).reshape(found[name].shape)
        return found

    def _recall(self, X: Any, options: dict[str, Any], details: bool) -> Arrays:
        patterns = self._patterns(X)
        usual = {name: value for name, value in self._keywords().items() if name in AttentionSettings.kinds()}
        settings, names = RecallSettings(**_spelled(usual | options)), self.run_.encoding.classes
        placement, unwanted = self._helpers(patterns), () if details else ("order_parameters",)
        return recalling.recall(
            self.model_, patterns, settings, placement=placement, class_names=names, details=details, unwanted=unwanted
        )


class HopfieldNetwork(TransformerMixin, Memory, model="hopfield"):
    """A Hopfield network, which stores patterns and restores them from noise. With labels it classifies too."""

    _reviews = True
    model_: Hopfield

    @spelling_keywords
    def partial_fit(self, X: Any, y: Any = None, classes: Any = None) -> Self:
        """Store more patterns, which equals storing all at once. New labels may come at any time."""
        return self._learn(partial(self._add if self.__sklearn_is_fitted__() else self._fit, X, y))

    @spelling_keywords
    def transform(self, X: Any) -> Array:
        """`recall`, as a step of a pipeline."""
        return self.recall(X)

    @spelling_keywords
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy; or without y, the share of X that comes back exactly after 10% of its pixels are flipped."""
        if y is not None:
            return super().score(X, y, sample_weight)
        return float(np.average(self._recall(X, {"noise": 0.1}, details=False)["exact"], weights=sample_weight))

    @spelling_keywords
    def energy(self, X: Any) -> Array:
        """Each pattern's energy as it stands."""
        patterns = self._patterns(X)
        return self.model_.energy(patterns)

    @property
    def weight_matrix_(self) -> Array:
        """W, (neurons, neurons). The dense rule has none."""
        if self.model_.chosen.rule == "dense":
            raise AttributeError("The dense rule keeps the patterns and has no weight matrix.")
        return read_only(self.model_.weight_matrix())

    def _add(self, X: Any, y: Any, placement: Placement) -> Fitted:
        patterns, classes = self._patterns(X), self.run_.encoding.classes
        if y is not None:
            numbers, found = numbered(label_column(y), "y")
            if len(numbers) != len(patterns):
                raise InputError(f"X has {len(patterns):,} patterns but y has {len(numbers):,} labels.")
            renumbered, classes = matched(found, classes)
            patterns = replace(patterns, y=renumbered[numbers])
        return self._train(self._settings(), adding.joined(self.run_, Loaded(patterns, (), classes)), placement), None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.classifier_tags.poor_score = False, True
        tags.transformer_tags.preserves_dtype = []
        return tags


class SynergeticClassifier(Memory, model="synergetic"):
    """Haken's synergetic computer, in which the classes' order parameters compete for each pattern."""

    _least_features = 2
    reject: float | None
    model_: Synergetic

    @classmethod
    def _own_keywords(cls) -> tuple[list[Field[Any]], dict[str, Any]]:
        return super()._own_keywords()[0] + chosen(AttentionSettings), {}

    @spelling_keywords
    def predict(self, X: Any) -> Array:
        """Each pattern's label. Only with `reject` can that be no class; otherwise a tie goes to the first."""
        patterns = self._patterns(X)
        numbers = self._answers_for(patterns, "prediction")["prediction"]
        if self.reject is None and len(tied := np.flatnonzero(numbers < 0)):
            sizes = np.abs(self._answers_for(patterns.select(tied), "order_parameters")["order_parameters"])
            numbers[tied] = (sizes * (self.model_.competition.attention > 0)).argmax(axis=1)
        return self._named(numbers)

    @spelling_keywords
    def order_parameters(self, X: Any) -> Array:
        """(patterns, classes): where the competition starts. A negative one is a photographic negative."""
        return self._answers(X, "order_parameters")["order_parameters"][:, self._columns]

    @spelling_keywords
    def decision_function(self, X: Any) -> Array:
        """The sizes of the order parameters, the largest of which wins under equal attention."""
        return self._decision(np.abs(self._answers(X, "order_parameters")["order_parameters"]))

    def _answers_for(self, patterns: Patterns, *wanted: str) -> Arrays:
        self.model_.attend(AttentionSettings.pick(_spelled(self._keywords())), self.run_.encoding.classes)
        return super()._answers_for(patterns, *wanted)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # two features, less their mean and at unit length, leave one bit
        return tags
