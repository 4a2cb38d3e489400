"""The hybrid estimator: which base learners and which top model."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Classifier, Model, Regressor
from geoml_accessor.models.blocks import Predictor
from geoml_accessor.models.family import directions, possible_families
from geoml_accessor.models.hybrid.coordinate_columns import coordinate_columns
from geoml_accessor.models.hybrid.kriging import TREND, FeatureKriging
from geoml_accessor.models.hybrid.top import Blend
from geoml_accessor.models.meta.stacking import Stack, base_columns
from geoml_accessor.models.registry import by_label, make_model
from geoml_accessor.runtime.records import parameters
from geoml_accessor.runtime.threads import one_blas_thread

_MOST_K = 200


@parameters
class Hybrid(Stack):
    """Base learners, then boosted trees on the features and the held-out base predictions.

    With no arguments this is ``"kriging_boost"``: kriging from near, similar rows at the base, and
    on top a blend that leans on plain boosting as the training rows recede.

    Parameters
    ----------
    base
        Base learners in place of the kriging: names or estimators, in a list or a dict by name.
    top
        A top model in place of the blend, as a name or an estimator.
    k
        The number of rows that each row is kriged from.
    learning_rate
        The shrinkage of the blend's trees. Their number follows from held-out rows.
    random_state
        The seed.
    family
        How the target's variance grows with its mean: ``"gaussian"``, ``"poisson"``, ``"tweedie"``,
        ``"lognormal"``, or ``"auto"`` to choose by held-out errors. Predictions are always means.
    monotone
        Features that may only raise the prediction (1) or lower it (-1), as in ``{"area": 1}``.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from geoml_accessor.models import HybridRegressor
    >>> value = houses["median_house_value"]
    >>> list(HybridRegressor().fit(houses, value).base_)
    ['kriging']
    >>> list(HybridRegressor(base=["forest", Ridge()]).fit(houses, value).base_)
    ['forest', 'Ridge']
    """

    base: Any = None
    top: Any = None
    k: int = 32
    learning_rate: float = 0.1
    random_state: int = 0
    family: str = "auto"
    monotone: dict[str, int] | None = None

    @property
    def folds_in_threads(self) -> bool:  # type: ignore[override]
        return self.base is None and self.top is None

    by_patches = folds_in_threads  # type: ignore[assignment]

    @property
    def held_out_is_free(self) -> bool:  # type: ignore[override]
        return self.top is None

    def _learners(self, table: Table, target: Target) -> tuple[dict[str, Model], Model]:
        if not isinstance(self.k, Integral) or not 1 <= self.k <= _MOST_K:
            raise ValueError(f"k must be a whole number from 1 to {_MOST_K}, not {self.k!r}.")
        signs = dict(zip(table.names, directions(self.monotone, table).tolist(), strict=True))
        self._check_what_is_known(target, signs := {name: s for name, s in signs.items() if s})
        base, kriging = {}, None
        if self.base is not None:
            named = by_label(self.base)
            base = {name: make_model(m, self.task, self.seed) for name, m in named.items()}
        elif table.sites is not None and table.ranks().max() >= 2:
            kriging = FeatureKriging(
                self.task, self.k, self.family, signs, self.seed, self.top is None
            )
            base["kriging"] = kriging
        if self.top is not None:
            return base, make_model(self.top, self.task, self.seed)
        rising = dict.fromkeys([*base_columns("kriging", 1), f"{TREND}_0"] if signs else [], 1)
        return base, Blend(
            tuple(base),
            self.learning_rate,
            self.seed,
            self.task,
            self.family,
            signs | rising,
            kriging,
        )

    def _check_what_is_known(self, target: Target, signs: dict[str, int]) -> None:
        if target.n_classes and self.family != "auto":
            raise ValueError(
                'family is for numbers. If the target is a count, pass task="regression".'
            )
        possible_families(self.family, target.values)
        if signs and (target.n_classes > 2 or self.base is not None or self.top is not None):
            raise ValueError(
                "monotone needs the default base and top, and a number or two classes."
            )
        if signs and target.n_classes and not target.positive:
            signs.update({name: -sign for name, sign in signs.items()})

    def _kept(self, table: Table, target: Target) -> list[str]:
        # Left in, they would reach the trees that must do without location in a new region.
        if repeats := coordinate_columns(table) if self.base is None else []:
            self.details_["read as location"] = repeats
        return [name for name in table.names if name not in repeats]

    def _stack(self, table: Table, target: Target, learn_top: Callable) -> tuple[Predictor, Any]:
        with one_blas_thread():
            predictor, result = super()._stack(table, target, learn_top)
        if isinstance(self.top_, Blend):
            if self.top_.kriging is not None:
                self.top_.kriging.far_, self.top_.kriging.others_ = (
                    None,
                    (),
                )  # These hold every row.
            self.gaps_, self.top_.gaps_, self.top_.kriging = self.top_.gaps_, (), None
        if isinstance(result, dict) and self.base is None and self.base_:
            result["at a new place"] = self.base_["kriging"].whole_
        return predictor, result

    def search_space(self) -> dict[str, list[Any]]:
        of_base: dict[str, list[Any]] = {"k": [16, 32, 48]} if self.base is None else {}
        return of_base | ({"learning_rate": [0.04, 0.1]} if self.top is None else {})


class HybridRegressor(Regressor, Hybrid):
    __doc__ = Hybrid.__doc__


class HybridClassifier(Classifier, Hybrid):
    __doc__ = Hybrid.__doc__
