"""The problems of the steps benchmarks, and each side's way to run them.

Every side runs the explicit scheme, which is the one that the peers have, at the same precision, with the same
stored draws. The peers draw batches with replacement and keep no running statistics, which is cheaper.
"""

import math
from dataclasses import dataclass

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import torch
from common import best_of_three

import rkhs_langevin as rl

BETA = 100.0
LAM = 0.05
STEP = 0.1
DRAWS = 4
SIZE_NAMES = ("rows", "modes", "chains", "batch")


@dataclass
class Shape:
    name: str
    rows: int
    modes: int
    chains: int
    batch: int | None = None
    period: int | None = None
    loss: str = "savage"
    dtype: str = "float32"
    model: str = "linear"

    @property
    def sizes(self):
        """The cells under `SIZE_NAMES`."""
        return self.rows, self.modes, self.chains, self.batch or "all"


SHAPES = [
    Shape("small", 256, 64, 4),
    Shape("ensemble", 1024, 256, 256),
    Shape("minibatch", 100_000, 512, 64, batch=64),
    Shape("wide", 128, 16_384, 16),
    Shape("one chain", 500, 100, 1),
    Shape("odd sizes", 777, 131, 7),
    Shape("float64", 1000, 200, 32, dtype="float64"),
    Shape("SVRG-LD", 10_000, 128, 32, batch=32, period=100),
    Shape("Student-t, small batch", 5000, 50, 100, batch=10, loss="student_t"),
    Shape("logistic, tall", 20_000, 24, 12, loss="logistic"),
    Shape("network", 512, 320, 16, loss="squared", model="network"),
    Shape("tensor", 512, 144, 16, loss="squared", model="tensor"),
]


def peer_loss(xp, sigmoid, name, u, y):
    if name == "savage":
        return sigmoid(-2 * y * u) ** 2
    if name == "logistic":
        return xp.logaddexp(-y * u, xp.zeros_like(u))
    if name == "squared":
        return (u - y) ** 2 / 2
    return 2.5 * xp.log1p((u - y) ** 2 / 4)  # Student-t, with 4 degrees of freedom


def peer_prediction(xp, sigmoid, shape, x, z, outputs):
    if shape.model == "network":
        return sigmoid(z @ x.reshape(-1, z.shape[-1]).T) @ outputs
    if shape.model == "tensor":
        factors = xp.einsum("ikm,rkm->kri", z, x.reshape(-1, *z.shape[1:]))
        return (factors[0] * factors[1] * factors[2]).sum(0)
    return z @ x


def make_problem(shape):
    rng = np.random.default_rng(0)
    columns = {"linear": (shape.modes,), "network": (5,), "tensor": (3, 12)}[shape.model]
    z = (rng.standard_normal((shape.rows, *columns)) / np.sqrt(columns[-1])).astype(shape.dtype)
    y = np.sign(z.reshape(shape.rows, -1)[:, :3].sum(1) + 0.1 * rng.standard_normal(shape.rows)).astype(shape.dtype)
    neurons = np.arange(shape.modes // 5)
    outputs = ((-1.0) ** neurons / (neurons + 1)).astype(shape.dtype)
    loss = rl.losses.BY_NAME[shape.loss]()
    if shape.model == "network":
        model = rl.NetworkModel(z, y, outputs, loss)
    elif shape.model == "tensor":
        model = rl.TensorModel(z, y, rank=4, loss=loss)
    else:
        model = rl.LinearModel(z, y, loss)
    return rl.Problem(model, np.geomspace(1, 0.02, shape.modes), LAM), (z, y, outputs)


def ours(shape, problem, **where):
    """Like each peer's function, it returns a run: from (thin, beta, init) to draws (chains, DRAWS, modes)."""
    settings = {
        "scheme": "explicit",
        "step_size": STEP,
        "batch_size": shape.batch,
        "svrg_period": shape.period,
        "chains": shape.chains,
        "warmup": 0,
        "draws": DRAWS,
        "dtype": shape.dtype,
        **where,
    }

    def sample(thin, beta=BETA, init=None):
        return rl.sample(problem, beta, thin=thin, init=init, **settings)["posterior"]["x"].values

    return sample


def _jax_gradient(shape, problem, outputs):
    """−∇F, as a function of x and a batch of (z, y)."""
    precision = jnp.asarray(problem.precision, shape.dtype)
    outputs = jnp.asarray(outputs)

    def gradient(x, batch):
        z, y = batch

        def objective(x):
            u = peer_prediction(jnp, jax.nn.sigmoid, shape, x, z, outputs)
            return peer_loss(jnp, jax.nn.sigmoid, shape.loss, u, y).mean() + (precision * x * x).sum() / 2

        return -jax.grad(objective)(x)

    return gradient


def _blackjax_chain(shape, gradient, unroll):
    """The function that gives one chain's draws."""

    def chain(key, x, data, thin, temperature):
        z, y = data

        def advance(key, x, estimator, count):
            def step(x, key):
                batch = data
                if shape.batch:
                    key, batch_key = jax.random.split(key)
                    rows = jax.random.randint(batch_key, (shape.batch,), 0, shape.rows, jnp.int32)
                    batch = (z[rows], y[rows])
                return blackjax.sgld(estimator).step(key, x, batch, STEP, temperature), None

            return jax.lax.scan(step, x, jax.random.split(key, count), unroll=unroll)[0]

        def period(x, key):
            estimator = blackjax.sgmcmc.gradients.control_variates(gradient, x, data)
            return advance(key, x, estimator, shape.period), None

        def draw(x, key):
            if shape.period:
                x = jax.lax.scan(period, x, jax.random.split(key, thin // shape.period))[0]
            else:
                x = advance(key, x, gradient, thin)
            return x, x

        return jax.lax.scan(draw, x, jax.random.split(key, DRAWS))[1]

    return chain


def with_blackjax(shape, problem, arrays, devices=1, unroll=1, generator="threefry2x32", precision=None):
    """Jitted, scanned and vmapped. `precision` is that of the matrix products."""
    z, y, outputs = arrays
    chain = _blackjax_chain(shape, _jax_gradient(shape, problem, outputs), unroll)
    axes = (0, 0, None, None, None)  # each chain has its own key and start
    chains = jax.vmap(chain, axes)
    if devices > 1:
        run = jax.pmap(chains, in_axes=axes, static_broadcasted_argnums=3)
        layout = (devices, math.ceil(shape.chains / devices))
        mesh = jax.sharding.Mesh(jax.devices()[:devices], "chains")
        everywhere = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
        data = jax.device_put((z, y), everywhere)
    else:
        run = jax.jit(chains, static_argnums=3)
        layout = (shape.chains,)
        data = jax.device_put((z, y))

    def sample(thin, beta=BETA, init=0.0):
        x = jnp.zeros((*layout, shape.modes), shape.dtype) + jnp.asarray(init, shape.dtype)
        keys = jax.random.split(jax.random.key(0, impl=generator), layout)
        with jax.default_matmul_precision(precision):
            draws = run(keys, x, data, thin, np.asarray(1 / beta, shape.dtype))
        return np.asarray(draws).reshape(-1, DRAWS, shape.modes)[: shape.chains]

    return sample


def with_posteriors(shape, problem, arrays):
    import posteriors

    def build(log_density, start, beta):
        transform = posteriors.sgmcmc.sgld.build(
            lambda x, rows: (log_density(x, rows), torch.tensor([])), lr=STEP, temperature=1 / beta
        )
        state = transform.init(start)
        return lambda rows: transform.update(state, rows, inplace=True)[0].params

    return _with_torch(shape, problem, arrays, "cpu", build)


def with_eager_torch(shape, problem, arrays, device):
    """A plain loop with autograd, all chains at once."""

    def build(log_density, x, beta):
        def step(rows):
            (gradient,) = torch.autograd.grad(log_density(x.requires_grad_(), rows), x)
            with torch.no_grad():
                return x.add_(gradient, alpha=STEP).add_(torch.randn_like(x), alpha=(2 * STEP / beta) ** 0.5)

        return step

    return _with_torch(shape, problem, arrays, device, build)


def _with_torch(shape, problem, arrays, device, build):
    z, y, outputs, precision = (
        torch.tensor(a.astype(shape.dtype), device=device) for a in (*arrays, problem.precision)
    )

    def predict(x, z):
        return peer_prediction(torch, torch.sigmoid, shape, x, z, outputs)

    def log_density(x, rows):
        if rows is None:
            u = torch.vmap(predict, (0, None))(x, z)
            targets = y
        else:
            u = torch.vmap(predict)(x, z[rows])
            targets = y[rows]
        losses = peer_loss(torch, torch.sigmoid, shape.loss, u, targets)
        return -losses.mean(1).sum() - (precision * x * x).sum() / 2

    def sample(thin, beta=BETA, init=0.0):
        start = np.broadcast_to(init, (shape.chains, shape.modes)).astype(shape.dtype)
        update = build(log_density, torch.tensor(start, device=device), beta)
        draws = []
        for step in range(1, DRAWS * thin + 1):
            rows = torch.randint(shape.rows, (shape.chains, shape.batch), device=device) if shape.batch else None
            x = update(rows)
            if step % thin == 0:
                draws.append(x.detach().clone())
        return torch.stack(draws, 1).cpu().numpy()

    return sample


def check_agreement(shape, our_run, peer_run):
    """Without noise the paths agree (on average, if batches differ); with it, so does their spread."""
    thin = shape.period or 10
    init = np.random.default_rng(1).standard_normal(shape.modes) / 3

    def last_draws(run, beta):
        return run(thin, beta, init)[:, -1]

    mine = last_draws(our_run, beta=1e30)
    theirs = last_draws(peer_run, beta=1e30)
    standard_error = np.sqrt((mine.var(0) + theirs.var(0)) / shape.chains)
    allowed = 2 * np.linalg.norm(standard_error) + 1e-4 * np.linalg.norm(init)
    assert np.linalg.norm(mine.mean(0) - theirs.mean(0)) <= allowed

    our_spread = np.mean((last_draws(our_run, BETA) - mine.mean(0)) ** 2)
    their_spread = np.mean((last_draws(peer_run, BETA) - mine.mean(0)) ** 2)
    assert abs(np.log(our_spread / their_spread)) < 12 / np.sqrt(shape.chains * shape.modes) + 0.02


def microseconds(run, thin):
    """For each step."""
    run(thin)  # compiles
    return best_of_three(run, thin) / (DRAWS * thin) * 1e6


def thin_for(run, shape, seconds):
    """The `thin`, in whole periods, at which a run takes about so many seconds."""
    unit = shape.period or 20
    trial_thin = shape.period or 3 * unit
    steps = seconds * 1e6 / microseconds(run, trial_thin)
    return unit * max(1, round(steps / DRAWS / unit))
