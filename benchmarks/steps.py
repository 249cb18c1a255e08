"""Microseconds per step of all chains: rl.sample against BlackJAX's SGLD and posteriors' SGLD.

Every side runs the explicit scheme, which is the one that the peers have, at the same precision, with
the same stored draws. BlackJAX is jitted, scanned and vmapped; it gets the faster of one XLA device
with every core and one device for each core. The peers draw batches with replacement, which is cheaper.
"""

import argparse
import os
from dataclasses import dataclass

os.environ.update(JAX_NUM_CPU_DEVICES=str(os.cpu_count()), XLA_PYTHON_CLIENT_PREALLOCATE="false")

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import posteriors
import torch
from common import geometric_mean, print_header, print_machine, print_row, timed
from numba import types

import rkhs_langevin as rl
from rkhs_langevin.backends.compiler import array_type, compile_kernel
from rkhs_langevin.backends.lanes import load_panel, store
from rkhs_langevin.backends.threads import in_shares, thread_count

BETA, LAM, STEP, DRAWS = 100.0, 0.05, 0.1, 4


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
    return (u - y) ** 2 / 2 if name == "squared" else 2.5 * xp.log1p((u - y) ** 2 / 4)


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
    outputs = ((-1.0) ** np.arange(shape.modes // 5) / np.arange(1, shape.modes // 5 + 1)).astype(shape.dtype)
    loss = rl.losses.BY_NAME[shape.loss]()
    if shape.model == "network":
        model = rl.NetworkModel(z, y, outputs, loss)
    else:
        model = rl.TensorModel(z, y, 4, loss) if shape.model == "tensor" else rl.LinearModel(z, y, loss)
    return rl.Problem(model, np.geomspace(1, 0.02, shape.modes), LAM), (z, y, outputs)


def ours(shape, problem, **where):
    settings = {"scheme": "explicit", "step_size": STEP, "batch_size": shape.batch, "svrg_period": shape.period}
    settings |= {"chains": shape.chains, "warmup": 0, "draws": DRAWS, "dtype": shape.dtype, **where}
    return lambda thin, beta=BETA, init=None: (
        rl.sample(problem, beta, thin=thin, init=init, **settings)["posterior"]["x"].values
    )


def with_blackjax(shape, problem, arrays, devices):
    precision, outputs = jnp.asarray(problem.precision, shape.dtype), jnp.asarray(arrays[2])

    def gradient(x, batch):
        def objective(x):
            u = peer_prediction(jnp, jax.nn.sigmoid, shape, x, batch[0], outputs)
            return peer_loss(jnp, jax.nn.sigmoid, shape.loss, u, batch[1]).mean() + (precision * x) @ x / 2

        return -jax.grad(objective)(x)

    def chain(key, x, data, thin, temperature):
        def advance(key, x, estimator, count):
            def step(x, key):
                batch = data
                if shape.batch:
                    key, batch_key = jax.random.split(key)
                    rows = jax.random.randint(batch_key, (shape.batch,), 0, shape.rows, jnp.int32)
                    batch = data[0][rows], data[1][rows]
                return blackjax.sgld(estimator).step(key, x, batch, STEP, temperature), None

            return jax.lax.scan(step, x, jax.random.split(key, count))[0]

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

    axes = 0, 0, None, None, None
    chains = jax.vmap(chain, axes)
    if devices > 1:
        run = jax.pmap(chains, in_axes=axes, static_broadcasted_argnums=3)
    else:
        run = jax.jit(chains, static_argnums=3)
    layout = (devices, -(-shape.chains // devices)) if devices > 1 else (shape.chains,)
    data = jax.device_put(arrays[:2])
    if devices > 1:
        everywhere = jax.sharding.NamedSharding(
            jax.sharding.Mesh(jax.devices()[:devices], "chains"), jax.sharding.PartitionSpec()
        )
        data = jax.device_put(arrays[:2], everywhere)

    def sample(thin, beta=BETA, init=0.0):
        x = jnp.zeros((*layout, shape.modes), shape.dtype) + jnp.asarray(init, shape.dtype)
        draws = run(jax.random.split(jax.random.key(0), layout), x, data, thin, np.asarray(1 / beta, shape.dtype))
        return np.asarray(draws).reshape(-1, DRAWS, shape.modes)[: shape.chains]

    return sample


def with_posteriors(shape, problem, arrays, device):
    z, y, outputs, precision = (
        torch.tensor(a.astype(shape.dtype), device=device) for a in (*arrays, problem.precision)
    )

    def predict(x, z):
        return peer_prediction(torch, torch.sigmoid, shape, x, z, outputs)

    def log_density(x, rows):
        u = torch.vmap(predict, (0, None))(x, z) if rows is None else torch.vmap(predict)(x, z[rows])
        losses = peer_loss(torch, torch.sigmoid, shape.loss, u, y if rows is None else y[rows])
        return -losses.mean(1).sum() - (precision * x * x).sum() / 2, torch.tensor([])

    def sample(thin, beta=BETA, init=0.0):
        transform = posteriors.sgmcmc.sgld.build(log_density, lr=STEP, temperature=1 / beta)
        start = np.broadcast_to(init, (shape.chains, shape.modes)).astype(shape.dtype)
        state, draws = transform.init(torch.tensor(start, device=device)), []
        for step in range(1, DRAWS * thin + 1):
            rows = torch.randint(shape.rows, (shape.chains, shape.batch), device=device) if shape.batch else None
            state, _ = transform.update(state, rows, inplace=True)
            if step % thin == 0:
                draws.append(state.params.clone())
        return torch.stack(draws, 1).cpu().numpy()

    return sample


def check_agreement(shape, our_run, peer_run):
    """Without noise the paths agree (on average, if batches differ); with it, so does their spread."""
    thin, init = shape.period or 10, np.random.default_rng(1).standard_normal(shape.modes) / 3
    mine, theirs = (run(thin, 1e30, init)[:, -1] for run in (our_run, peer_run))
    error = np.sqrt((mine.var(0) + theirs.var(0)) / shape.chains)
    assert np.linalg.norm(mine.mean(0) - theirs.mean(0)) <= 2 * np.linalg.norm(error) + 1e-4 * np.linalg.norm(init)
    spreads = [np.mean((run(thin, BETA, init)[:, -1] - mine.mean(0)) ** 2) for run in (our_run, peer_run)]
    assert abs(np.log(spreads[0] / spreads[1])) < 12 / np.sqrt(shape.chains * shape.modes) + 0.02


def microseconds(run, thin):
    run(thin)  # compiles
    return min(timed(run, thin)[1] for _ in range(3)) / (DRAWS * thin) * 1e6


def thin_for(run, shape, seconds):
    unit = shape.period or 20
    return unit * max(1, round(seconds * 1e6 / microseconds(run, unit * (1 if shape.period else 3)) / DRAWS / unit))


def _multiply_adds(x, repeats):
    a = b = c = d = e = f = load_panel(x, 0)
    b, c, d, e, f, factor = b + 1, c + 2, d + 3, e + 4, f + 5, x[0]
    for _ in range(repeats):
        a, b, c = a * factor + factor, b * factor + factor, c * factor + factor
        d, e, f = d * factor + factor, e * factor + factor, f * factor + factor
    store(x, 0, a + b + c + d + e + f)


def peak_flops():
    """float32 operations per second of a loop of nothing but multiply-adds, on every core."""
    from rkhs_langevin.backends.lanes import PANEL_BYTES

    kernel, repeats = (compile_kernel(_multiply_adds, types.none(array_type("f", 1), types.int64), "peak"), 30_000_000)
    seconds = min(
        timed(in_shares, lambda _: kernel(np.full(64, 0.5, "f"), repeats), thread_count(), 1e12)[1] for _ in range(3)
    )
    return thread_count() * repeats * 6 * (PANEL_BYTES // 4) * 2 / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="run our torch backend on this device, such as cuda")
    parser.add_argument("--only", nargs="*", help="names of shapes")
    arguments = parser.parse_args()
    where = {"backend": "torch", "device": arguments.device} if arguments.device else {}
    print_machine("jax", "blackjax", "torch", "posteriors")
    peak, ratios = peak_flops(), []
    print(f"JAX runs on {jax.devices()[0].device_kind}. Measured CPU peak: {peak / 1e9:.0f} GFLOP/s in float32.")
    print_header("shape", "rows", "modes", "chains", "batch", "ours", "BlackJAX", "posteriors", "× BlackJAX", "of peak")
    for shape in SHAPES:
        if arguments.only and shape.name not in arguments.only:
            continue
        jax.config.update("jax_enable_x64", shape.dtype == "float64")
        problem, arrays = make_problem(shape)
        our_run = ours(shape, problem, **where)
        counts = {1, min(thread_count(), shape.chains)} if jax.default_backend() == "cpu" else {1}
        jax_runs = [with_blackjax(shape, problem, arrays, devices) for devices in counts]
        torch_run = None if shape.period else with_posteriors(shape, problem, arrays, arguments.device or "cpu")
        for run in filter(None, [*jax_runs, torch_run]):
            check_agreement(shape, our_run, run)
        thin = thin_for(our_run, shape, 0.4)
        our_time, jax_time = microseconds(our_run, thin), min(microseconds(run, thin) for run in jax_runs)
        torch_time = microseconds(torch_run, 20) if torch_run else "no SVRG"
        flops = shape.rows * shape.modes * shape.chains * np.dtype(shape.dtype).itemsize / our_time * 1e6
        share = f"{flops / peak:.0%}" if shape.model == "linear" and not shape.batch and not where else ""
        ratios.append(jax_time / our_time)
        sizes = shape.rows, shape.modes, shape.chains, shape.batch or "all"
        print_row(shape.name, *sizes, our_time, jax_time, torch_time, ratios[-1], share)
    print(f"\nGeometric mean {geometric_mean(ratios):.2f}× BlackJAX; least {min(ratios):.2f}×.")


if __name__ == "__main__":
    main()
