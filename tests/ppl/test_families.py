"""Every NumPyro distribution, at seeded random parameters, against SciPy in float64 where SciPy has it."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro.distributions import transforms
from pytest import approx
from scipy import special, stats

from ppl import gen, sample

pytestmark = pytest.mark.usefixtures("quick_compiles")

COUNT = 300
ONES, THIRDS = np.ones(3, np.float32), np.array([0.2, 0.3, 0.5], np.float32)
EYE = np.eye(3, dtype=np.float32)
TIED = np.array([[1, 0.3, 0.1], [0.3, 1, 0.2], [0.1, 0.2, 1]], np.float32)
CHAIN = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32)
RANGES = {  # by the name of a parameter; all but m and p are log-uniform
    "a": (0.3, 20),
    "b": (0.3, 20),
    "s": (0.01, 100),
    "w": (1e-3, 1e6),
    "v": (1e-3, 1e6),
    "r": (1e-3, 1e8),
    "n": (1, 1e8),
    "k": (1, 30),
    "z": (0.1, 60),
}


def parameters(function):
    rng, columns = np.random.default_rng(0), []
    for name in inspect.signature(function).parameters:
        low, high = RANGES.get(name, (1, 1))
        column = {"m": rng.normal(0, 3, COUNT), "p": rng.uniform(0.01, 0.99, COUNT)}.get(name)
        column = np.exp(rng.uniform(np.log(low), np.log(high), COUNT)) if column is None else column
        columns.append(column.astype(np.float32).astype(np.int32 if name in "nk" else np.float32))
    return columns


def case(ours, theirs=None, outside=None):
    return ours, theirs, outside


def cut(base, low=-np.inf, high=np.inf):
    """A SciPy distribution, truncated."""
    upper = low > base.median()
    mass = (
        base.logsf(low) + np.log1p(-np.exp(base.logsf(high) - base.logsf(low)))
        if upper
        else np.log(base.cdf(high) - base.cdf(low))
    )
    return lambda x: base.logpdf(x) - mass


def gated(gate, rest):
    return lambda x: np.where(
        x == 0, np.logaddexp(np.log(gate), np.log1p(-gate) + rest(0)), np.log1p(-gate) + rest(x)
    )


def shares(*weights):
    return jnp.stack(weights) / sum(weights)


def odds(p):
    return jnp.log(p / (1 - p))


EXPIT, NORMAL = special.expit, dist.Normal(0.0, 1.0)
CASES = {
    "AsymmetricLaplace": case(
        lambda m, s, a: dist.AsymmetricLaplace(m, s, a), lambda m, s, a: stats.laplace_asymmetric(a, m, s)
    ),
    "AsymmetricLaplaceQuantile": case(lambda m, s, p: dist.AsymmetricLaplaceQuantile(m, s, p)),
    "BernoulliLogits": case(lambda m: dist.Bernoulli(logits=m), lambda m: stats.bernoulli(EXPIT(m)), 2),
    "BernoulliProbs": case(lambda p: dist.Bernoulli(p), stats.bernoulli, -1),
    "Beta": case(lambda w, v: dist.Beta(w, v), stats.beta, 1.1),
    "BetaBinomial": case(
        lambda a, b, n: dist.BetaBinomial(a, b, n), lambda a, b, n: stats.betabinom(n, a, b), -1
    ),
    "BetaNegativeBinomial": case(
        lambda a, b, k: dist.BetaNegativeBinomial(b, a + 2, k),
        lambda a, b, k: stats.betanbinom(k, a + 2, b),
        -1,
    ),
    "BetaProportion": case(
        lambda p, s: dist.BetaProportion(p, s), lambda p, s: stats.beta(p * s, (1 - p) * s), -0.1
    ),
    "BinomialLogits": case(
        lambda m, n: dist.Binomial(n, logits=m), lambda m, n: stats.binom(n, EXPIT(m)), -1
    ),
    "BinomialProbs": case(lambda p, n: dist.Binomial(n, p), lambda p, n: stats.binom(n, p), 2 * 10**8),
    "CAR": case(lambda p, s: dist.CAR(0 * ONES, p, s, CHAIN)),
    "CategoricalLogits": case(lambda m: dist.Categorical(logits=m * THIRDS), None, 3),
    "CategoricalProbs": case(
        lambda s: dist.Categorical(s * THIRDS), lambda s: lambda x: np.log(THIRDS[int(x)]), -1
    ),
    "Cauchy": case(lambda m, s: dist.Cauchy(m, s), stats.cauchy),
    "Chi2": case(lambda w: dist.Chi2(w), stats.chi2, -1),
    "CirculantNormal": case(lambda s: dist.CirculantNormal(0 * ONES, s * np.array([1, 0.2, 0.2]))),
    "Dagum": case(lambda a, b, s: dist.Dagum(a, b, s), lambda a, b, s: stats.burr(b, a, scale=s), -1),
    "Delta": case(lambda m: dist.Delta(m), lambda m: lambda x: 0, 99.0),
    "Dirichlet": case(lambda w: dist.Dirichlet(w * THIRDS), None, ONES),
    "Dirichlet, long": case(lambda a: dist.Dirichlet(a * jnp.ones(500))),
    "DirichletMultinomial": case(
        lambda s: dist.DirichletMultinomial(s * THIRDS, 50),
        lambda s: stats.dirichlet_multinomial(s * THIRDS, 50),
        ONES,
    ),
    "DiscreteUniform": case(lambda k: dist.DiscreteUniform(-1, k), lambda k: stats.randint(-1, k + 1), 31),
    "DoublyTruncatedPowerLaw": case(lambda m, s: dist.DoublyTruncatedPowerLaw(m, s, 3 * s), None, 1e3),
    "EulerMaruyama": case(lambda a: dist.EulerMaruyama(THIRDS, lambda x, t: (-x, a), NORMAL)),
    "ExpandedDistribution": case(
        lambda w: dist.Gamma(w).expand((3,)), lambda w: lambda x: stats.gamma(w).logpdf(x).sum(), -ONES
    ),
    "Exponential": case(lambda w: dist.Exponential(w), lambda w: stats.expon(scale=1 / w), -1e-3),
    "FoldedDistribution": case(
        lambda m, s: dist.FoldedDistribution(dist.Normal(m, s)),
        lambda m, s: stats.foldnorm(abs(m) / s, scale=s),
        -1,
    ),
    "Folded, bounded": case(
        lambda a: dist.FoldedDistribution(dist.Uniform(-a, 2 * a)),
        lambda a: lambda x: np.log((1 + (x < a)) / (3 * a)),
        41,
    ),
    "Gamma": case(lambda w, s: dist.Gamma(w, s), lambda w, s: stats.gamma(w, scale=1 / s), -1),
    "GammaPoisson": case(lambda w, s: dist.GammaPoisson(w, s), lambda w, s: stats.nbinom(w, s / (1 + s)), -1),
    "GaussianCopula": case(lambda m, s: dist.GaussianCopula(dist.Normal(m, s), TIED)),
    "GaussianCopulaBeta": None,  # these need TensorFlow Probability to draw
    "GaussianRandomWalk": case(lambda s: dist.GaussianRandomWalk(s, 3)),
    "GaussianStateSpace": case(lambda s: dist.GaussianStateSpace(2, EYE, s * TIED)),
    "GeometricLogits": case(lambda m: dist.Geometric(logits=m), lambda m: stats.geom(EXPIT(m), loc=-1), -1),
    "GeometricProbs": case(lambda p: dist.Geometric(p), lambda p: stats.geom(p, loc=-1), 0.5),
    "Gompertz": case(lambda a, s: dist.Gompertz(a, s), lambda a, s: stats.gompertz(a, scale=1 / s), -1),
    "Gumbel": case(lambda m, s: dist.Gumbel(m, s), stats.gumbel_r),
    "HalfCauchy": case(lambda s: dist.HalfCauchy(s), lambda s: stats.halfcauchy(scale=s), -1),
    "HalfNormal": case(lambda s: dist.HalfNormal(s), lambda s: stats.halfnorm(scale=s), -1),
    "HurdleGamma": case(
        lambda p, a: dist.HurdleGamma(p, a, 1.0),
        lambda p, a: lambda x: np.log(p) if x == 0 else np.log1p(-p) + stats.gamma(a).logpdf(x),
        -1,
    ),
    "HurdleLogNormal": case(lambda p, m: dist.HurdleLogNormal(p, m, 1.0), None, -1),
    "HurdleLogits": case(lambda m, a: dist.HurdleLogits(dist.Poisson(a), m), None, -1),
    "HurdlePoisson": case(
        lambda p, a: dist.HurdlePoisson(p, a),
        lambda p, a: (
            lambda x: (
                np.log(p) if x == 0 else np.log1p(-p) + stats.poisson(a).logpmf(x) - np.log1p(-np.exp(-a))
            )
        ),
        -1,
    ),
    "HurdleProbs": case(lambda p, a: dist.HurdleProbs(dist.Exponential(a), p), None, -1),
    "ImproperUniform": None,  # it cannot be drawn from
    "Independent": case(lambda w: dist.Beta(w * ONES, 1.0).to_event(1), None, 2 * ONES),
    "IntervalCensoredDistribution": None,  # it draws points and scores intervals
    "InverseGamma": case(lambda w, s: dist.InverseGamma(w, s), lambda w, s: stats.invgamma(w, scale=s), -1),
    "InverseWishart": case(
        lambda a: dist.InverseWishart(a + 4, TIED), lambda a: stats.invwishart(a + 4, TIED), -EYE
    ),
    "InverseWishartCholesky": case(lambda a: dist.InverseWishartCholesky(a + 4, TIED), None, TIED),
    "Kumaraswamy": case(lambda a, b: dist.Kumaraswamy(a, b), None, 1.5),
    "LKJ": case(
        lambda a: dist.LKJ(3, a + 0.5), None, np.array([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]])
    ),
    "LKJCholesky": case(lambda a: dist.LKJCholesky(3, a), None, 2 * EYE),
    "Laplace": case(lambda m, s: dist.Laplace(m, s), stats.laplace),
    "LeftCensoredDistribution": case(
        lambda m, s: dist.LeftCensoredDistribution(dist.LogNormal(m, 1.0), True),
        lambda m, s: stats.lognorm(1, scale=np.exp(m)).logcdf,
        -1,
    ),
    "LeftTruncatedDistribution": case(
        lambda s, z: dist.TruncatedNormal(0.0, s, low=z * s),
        lambda s, z: stats.truncnorm(np.float32(z * s) / s, np.inf, scale=s),
        0,
    ),
    "Left truncated Laplace": case(
        lambda z: dist.TruncatedDistribution(dist.Laplace(), low=3 * z), lambda z: stats.expon(3 * z), 0
    ),
    "Left truncated logistic": case(
        lambda z: dist.TruncatedDistribution(dist.Logistic(), low=3 * z),
        lambda z: cut(stats.logistic(), 3 * z),
        0,
    ),
    "Left truncated Cauchy": case(lambda r: dist.TruncatedCauchy(low=r), lambda r: cut(stats.cauchy(), r), 0),
    "Left truncated Student": case(
        lambda k, z: dist.TruncatedDistribution(dist.StudentT(2.0 * k), low=z),
        lambda k, z: cut(stats.t(2 * k), z),
        0,
    ),
    "LeftTruncatedGamma": case(
        lambda a, z: dist.TruncatedGamma(a, 1.0, low=5 * z), lambda a, z: cut(stats.gamma(a), 5 * z), 0.1
    ),
    "Levy": case(lambda m, a: dist.Levy(m, a), stats.levy, -50),
    "LogNormal": case(
        lambda m, a: dist.LogNormal(m, a / 2), lambda m, a: stats.lognorm(a / 2, scale=np.exp(m)), 0
    ),
    "LogUniform": case(lambda s: dist.LogUniform(s, 3 * s), lambda s: stats.loguniform(s, 3 * s), 1e3),
    "Logistic": case(lambda m, s: dist.Logistic(m, s), stats.logistic),
    "LowRankMultivariateNormal": case(lambda a: dist.LowRankMultivariateNormal(ONES, TIED[:, :1], a * ONES)),
    "LowerTruncatedPowerLaw": case(
        lambda a, s: dist.LowerTruncatedPowerLaw(-1 - a, s), lambda a, s: stats.pareto(a, scale=s), 1e-3
    ),
    "MaskedDistribution": case(lambda a: dist.Gamma(a).mask(True), stats.gamma, -1),
    "MatrixNormal": case(lambda s: dist.MatrixNormal(TIED, s * EYE, EYE)),
    "MixtureGeneral": case(
        lambda p, a: dist.MixtureGeneral(
            dist.Categorical(shares(p, 1 - p)), [dist.Uniform(0.0, a), dist.Uniform(30.0, 31.0)]
        ),
        lambda p, a: lambda x: np.log(p / a if x < 30 else 1 - p),
        25,
    ),
    "MixtureSameFamily": case(
        lambda p, a: dist.MixtureSameFamily(
            dist.Categorical(shares(p, 1 - p)), dist.Exponential(jnp.array([a, 1]))
        ),
        lambda p, a: lambda x: np.log(p * a * np.exp(-a * x) + (1 - p) * np.exp(-x)),
        -1,
    ),
    "MultinomialLogits": case(
        lambda m: dist.Multinomial(9, logits=m * THIRDS),
        lambda m: stats.multinomial(9, special.softmax(m * THIRDS.astype(float))),
        ONES,
    ),
    "MultinomialProbs": case(
        lambda s: dist.Multinomial(9, s * THIRDS),
        lambda s: stats.multinomial(9, [0.2, 0.3, 0.5]),
        [10, -1, 0],
    ),
    "MultivariateNormal": case(
        lambda s: dist.MultivariateNormal(ONES, s * TIED), lambda s: stats.multivariate_normal(ONES, s * TIED)
    ),
    "MultivariateStudentT": case(
        lambda a: dist.MultivariateStudentT(a + 1, ONES, EYE),
        lambda a: stats.multivariate_t(ONES, EYE, a + 1),
    ),
    "NegativeBinomial2": case(
        lambda w, v: dist.NegativeBinomial2(w, v), lambda w, v: stats.nbinom(v, v / (v + w)), -1
    ),
    "NegativeBinomialLogits": case(
        lambda s, m: dist.NegativeBinomial(s, logits=m), lambda s, m: stats.nbinom(s, EXPIT(-m)), -1
    ),
    "NegativeBinomialProbs": case(
        lambda w, p: dist.NegativeBinomial(w, p), lambda w, p: stats.nbinom(w, 1 - p), -1
    ),
    "Normal": case(lambda m, s: dist.Normal(m, s), stats.norm, np.nan),
    "OrderedLogistic": case(lambda m: dist.OrderedLogistic(m, THIRDS), None, 4),
    "Pareto": case(lambda s, a: dist.Pareto(s, a), lambda s, a: stats.pareto(a, scale=s), 1e-3),
    "Poisson": case(lambda r: dist.Poisson(r), stats.poisson, -1),
    "ProjectedNormal": case(lambda m: dist.ProjectedNormal(m * THIRDS), None, ONES),
    "RelaxedBernoulliLogits": case(lambda s, m: dist.RelaxedBernoulli(s, logits=m), None, 1.5),
    "RightCensoredDistribution": case(
        lambda s, a: dist.RightCensoredDistribution(dist.Weibull(s, a), True),
        lambda s, a: stats.weibull_min(a, scale=s).logsf,
        -1,
    ),
    "RightTruncatedDistribution": case(
        lambda m, z: dist.TruncatedNormal(m, 1.0, high=-z),
        lambda m, z: stats.truncnorm(-np.inf, -z - m, m),
        0,
    ),
    "RightTruncatedGamma": case(
        lambda a, p: dist.TruncatedGamma(3 * a, 1.0, high=p), lambda a, p: cut(stats.gamma(3 * a), 0, p), 1
    ),
    "SineBivariateVonMises": case(
        lambda a, b: dist.SineBivariateVonMises(0.0, 0.0, a, b, 0.1), None, [4.0, 0.0]
    ),
    "SineSkewed": case(
        lambda a, p: dist.SineSkewed(dist.VonMises(jnp.zeros(1), a).to_event(1), p[None]), None, [4.0]
    ),
    "SoftLaplace": case(lambda m, s: dist.SoftLaplace(m, s), stats.hypsecant),
    "StudentT": case(lambda w, m: dist.StudentT(w, m), stats.t),
    "TransformedDistribution": case(
        lambda m, a: dist.TransformedDistribution(dist.Gamma(a), transforms.AffineTransform(m, -2.0)),
        None,
        20,
    ),
    "Transformed twice": case(
        lambda m: dist.TransformedDistribution(
            NORMAL, [transforms.ExpTransform(), transforms.AffineTransform(m, 1.0)]
        ),
        lambda m: stats.lognorm(1, m),
        -20,
    ),
    "Transformed interval": case(
        lambda m, a: dist.TransformedDistribution(dist.Uniform(), transforms.AffineTransform(m, a)),
        stats.uniform,
        50,
    ),
    "Transformed count": case(
        lambda a: dist.TransformedDistribution(dist.Poisson(a), transforms.AffineTransform(1.0, 2.0)),
        lambda a: lambda x: stats.poisson(a).logpmf((x - 1) / 2),
        2,
    ),
    "TruncatedPolyaGamma": case(lambda a: dist.TruncatedPolyaGamma(), None, 3),
    "TwoSidedTruncatedDistribution": case(
        lambda m, a: dist.TruncatedNormal(low=5 * m, high=5 * m + a),
        lambda m, a: stats.truncnorm(5 * m, 5 * m + a),
        99,
    ),
    "TwoSidedTruncatedGamma": case(
        lambda a, z: dist.TruncatedGamma(a, 1.0, low=z, high=2 * z),
        lambda a, z: cut(stats.gamma(a), z, 2 * z),
        200,
    ),
    "Uniform": case(lambda m, a: dist.Uniform(m, m + a), stats.uniform, 50),
    "Unit": None,  # NumPyro's factor
    "VonMises": case(lambda s: dist.VonMises(1.0, s), lambda s: stats.vonmises(s, 1), 4),
    "Weibull": case(lambda s, a: dist.Weibull(s, a), lambda s, a: stats.weibull_min(a, scale=s), -1),
    "Wishart": case(lambda a: dist.Wishart(a + 4, TIED), lambda a: stats.wishart(a + 4, TIED), -EYE),
    "WishartCholesky": case(lambda a: dist.WishartCholesky(a + 4, TIED), None, TIED),
    "ZeroInflatedLogits": case(
        lambda m, w: dist.ZeroInflatedLogits(dist.Poisson(w), m),
        lambda m, w: gated(EXPIT(m), stats.poisson(w).logpmf),
        -1,
    ),
    "ZeroInflatedPoisson": case(
        lambda p, r: dist.ZeroInflatedPoisson(p, r), lambda p, r: gated(p, stats.poisson(r).logpmf), -1
    ),
    "ZeroInflatedProbs": case(
        lambda p, n: dist.ZeroInflatedProbs(dist.Binomial(n, 0.5), p),
        lambda p, n: gated(p, stats.binom(n, 0.5).logpmf),
        -1,
    ),
    "ZeroSumNormal": case(lambda s: dist.ZeroSumNormal(s, (3,)), None, ONES),
}


def test_no_family_is_left_out():
    families = {
        n for n, kind in vars(dist).items() if inspect.isclass(kind) and issubclass(kind, dist.Distribution)
    }
    assert families - {"Distribution"} <= CASES.keys()


def log_density(reference, value):
    return next(
        getattr(reference, name) for name in ("logpmf", "logpdf", "__call__") if hasattr(reference, name)
    )(value)


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name]])
def test_draws_score_as_in_scipy_and_nothing_else_scores(name):
    ours, theirs, outside = CASES[name]
    model, columns = gen(lambda *row: sample("x", ours(*row))), parameters(ours)

    def run(key, *row):
        trace = model.simulate(key, row)
        return trace["x"], trace.score, outside is not None and model.assess(row, {"x": outside})[0]

    values, scores, beyond = map(
        np.asarray, jax.jit(jax.vmap(run))(jax.random.split(jax.random.key(0), COUNT), *columns)
    )
    assert np.isfinite(scores).all()
    assert outside is None or (beyond == -np.inf).all()
    if theirs is None:
        return
    rows = [[column[n].item() for column in columns] for n in range(COUNT)]
    references, values = [theirs(*row) for row in rows[:100]], values.astype(float)
    exact = [log_density(reference, value) for reference, value in zip(references, values, strict=False)]
    assert scores[:100] == approx(np.array(exact, float), rel=1e-3, abs=5e-3)
    if hasattr(references[0], "ppf") and name not in (
        "Beta",
        "BetaBinomial",
    ):  # their draws pile up at an edge
        below = [
            r.cdf(x - hasattr(r, "pmf")) * (x > 1e-37 or x < 0)
            for r, x in zip(references, values, strict=False)
        ]
        upto = [r.cdf(x) if abs(x) < 1e16 else 1 for r, x in zip(references, values, strict=False)]
        assert (
            stats.kstest(np.random.default_rng(0).uniform(np.minimum(below, upto), upto), "uniform").pvalue
            > 1e-3
        )


@pytest.mark.parametrize(
    ("make", "value", "expected"),
    [
        (lambda: dist.Poisson(0.0), 0, 0),
        (lambda: dist.Poisson(0.0), 1, -np.inf),
        (lambda: dist.Binomial(5, 1.0), 5, 0),
        (lambda: dist.Binomial(5, 1.0), 4, -np.inf),
        (lambda: dist.Binomial(50, 0.0), 0, 0),
        (lambda: dist.Binomial(0, 0.3), 0, 0),
        (lambda: dist.Binomial(5, logits=-200.0), 5, -1000),
        (lambda: dist.Bernoulli(logits=np.inf), 1, 0),
        (lambda: dist.Geometric(1.0), 0, 0),
        (lambda: dist.Geometric(1.0), 1, -np.inf),
        (lambda: dist.NegativeBinomial(3.0, 0.0), 0, 0),
        (lambda: dist.NegativeBinomial2(0.0, 2.0), 1, -np.inf),
        (lambda: dist.Multinomial(2, jnp.array([0.0, 1.0])), [0, 2], 0),
        (lambda: dist.Multinomial(2, jnp.array([0.0, 1.0])), [1, 1], -np.inf),
        (lambda: dist.ZeroInflatedPoisson(0.0, 200.0), 0, -200),
        (lambda: dist.ZeroInflatedPoisson(1.0, 2.0), 1, -np.inf),
        (lambda: dist.Exponential(2.0), 0.0, np.log(2)),
        (lambda: dist.Gamma(1.0, 2.0), 0.0, np.log(2)),
        (lambda: dist.Beta(1.0, 300.0), 0.0, np.log(300)),
        (lambda: dist.RightCensoredDistribution(dist.Exponential(1.0), True), 100.0, -100),
        (lambda: dist.Poisson(3e9), 3 * 10**9, stats.poisson(3e9).logpmf(3e9)),
        (lambda: dist.Beta(-0.5, 1.0), 0.3, np.nan),
        (lambda: dist.Gamma(-1.5, 1.0), 0.3, np.nan),
        (lambda: dist.Poisson(-1.0), 0, np.nan),
        (lambda: dist.Bernoulli(1.5), 1, np.nan),
        (lambda: dist.Binomial(3, -0.1), 0, np.nan),
        (lambda: dist.Binomial(2.5, 0.5), 1, np.nan),
        (lambda: dist.Categorical(jnp.array([-0.5, 1.5])), 1, np.nan),
        (lambda: dist.Dirichlet(jnp.array([-0.5, 2.0])), [0.5, 0.5], np.nan),
        (lambda: dist.Weibull(-1.0, -2.0), 1.0, np.nan),
        (lambda: dist.StudentT(3.0, 0.0, -1.0).expand((2,)), [0.0, 1.0], np.nan),
        (lambda: dist.TruncatedNormal(0.0, -1.0, low=0.0), 1.0, np.nan),
        (lambda: dist.LogNormal(0.0, -1.0), 1.0, np.nan),
        (lambda: dist.ZeroInflatedPoisson(1.5, 2.0), 0, np.nan),
        (
            lambda: dist.MultivariateNormal(jnp.zeros(2), jnp.array([[1.0, 0.5], [0.0, 1.0]])),
            [0.0, 0.0],
            np.nan,
        ),
        (lambda: dist.Wishart(1.5, jnp.eye(3)), EYE, np.nan),
        (
            lambda: dist.MixtureSameFamily(dist.Categorical(jnp.array([-1.0, 2.0])), NORMAL.expand((2,))),
            0.0,
            np.nan,
        ),
    ],
)
def test_edges_and_invalid_parameters(make, value, expected):
    def score():
        return gen(lambda: sample("x", make())).assess((), {"x": value})[0]

    assert [score(), jax.jit(score)()] == approx([expected] * 2, abs=1e-3, nan_ok=True)
