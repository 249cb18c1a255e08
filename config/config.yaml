# The quick default. config/README.md explains every key; a list of values is a sweep.
experiments:
  squared_regression:
    description: Squared loss, checked against the exact laws of π and of each scheme.
    spectrum: {family: power_law, n_modes: 32}
    dataset: {kind: regression, rows: 256, noise: 0.2}
    model: {loss: squared, lam: 1e-3, beta: 4800}  # β = rows / noise²
    train: {algorithm: [gld, sgld, svrg], step_size: 0.02, warmup: 2000, draws: 500, thin: 100}

  robust_regression:
    description: A quarter of the targets are outliers, and the non-convex Welsch loss ignores them.
    spectrum: {family: periodic_matern, n_modes: 33, length_scale: 0.2}
    dataset: {kind: regression, rows: 256, noise: 0.2, outliers: 0.25}
    model: {loss: welsch, scale: 0.6, lam: 1e-3, beta: 1700}
    train: {algorithm: [gld, sgld, svrg], step_size: 0.02, warmup: 4000, draws: 500, thin: 100}

  breast_cancer:
    description: Savage-loss classification of scikit-learn's breast cancer table, with a Nyström basis.
    spectrum: {family: rbf, n_modes: 48}
    dataset: {kind: breast_cancer}
    model: {loss: savage, lam: 3e-4, beta: 2000}
    train: {algorithm: [gld, sgld, svrg], warmup: 10000, draws: 500, thin: 1000}

  network:
    description: The two-layer network of §2.4 (i), with fixed output weights.
    dataset: {kind: regression, rows: 128, noise: 0.2}
    model: {kind: network, width: [8, 32], output_scale: 12, lam: 2e-2, beta: 20}
    train: {dtype: float32, warmup: 20000, draws: 500, thin: 800}

  tensor:
    description: The low-rank tensor model of §2.4 (ii).
    spectrum: {family: power_law, n_modes: 6}
    dataset: {kind: regression, rows: 256, dimension: 2, noise: 0.2}
    model: {kind: tensor, rank: 2, lam: 1e-2, beta: 100}
    train: {warmup: 10000, draws: 500, thin: 1200}
    reference: {max_steps: 80000}

  allen_cahn:
    description: A user's objective and a user's scheme, both from examples/.
    spectrum: {family: brownian_bridge, n_modes: 16}
    model: {objective: examples/allen_cahn.py:energy, lam: 0.1, beta: 8}
    train:
      scheme: [semi_implicit, examples/crank_nicolson.py:crank_nicolson]
      step_size: 0.05
      draws: 500
      thin: 80

studies:
  effort: 0.5
  problem: allen_cahn
  schemes: [semi_implicit, postprocessed, examples/crank_nicolson.py:crank_nicolson]
