# Every experiment at greater length, networks up to width 4,096, and studies precise enough to settle every claim.
experiments:
  squared_regression:
    description: Squared loss, checked against the exact laws of π and of each scheme.
    spectrum: {family: power_law, n_modes: 128}
    dataset: {kind: regression, rows: 1024, noise: 0.2}
    model: {loss: squared, lam: 1e-3, beta: 19200}
    train: {algorithm: [gld, sgld, svrg], step_size: 0.02, chains: 32, warmup: 5000, thin: 100}

  schemes:
    description: The paper's scheme, the second-order one and the exact sampler, on counts.
    spectrum: {family: periodic_matern, n_modes: 33}
    dataset: {kind: counts, rows: 400}
    model: {loss: poisson, lam: 3e-3}
    train: {scheme: [semi_implicit, postprocessed, hmc], thin: 40}

  robust_regression:
    description: A quarter of the targets are outliers. The squared loss follows them; the others do not.
    spectrum: {family: periodic_matern, n_modes: 33, length_scale: 0.2}
    dataset: {kind: regression, rows: 256, noise: 0.2, outliers: 0.25}
    model: {loss: [squared, welsch, student_t], scale: 0.6, lam: 1e-3, beta: 1700}
    train: {algorithm: [gld, sgld, svrg], step_size: 0.02, warmup: 4000, thin: 200}

  breast_cancer:
    description: Savage-loss classification of scikit-learn's breast cancer table, with a Nyström basis.
    spectrum: {family: rbf, n_modes: 48}
    dataset: {kind: breast_cancer}
    model: {loss: savage, lam: 3e-4, beta: 2000}
    train: {algorithm: [gld, sgld, svrg], warmup: 20000, thin: 1500}

  million_rows:
    description: Minibatch sampling with control variates, at a cost per step that does not depend on the rows.
    spectrum: {family: power_law, n_modes: 24}
    dataset: {kind: classification, rows: 1.01e6, test_share: 0.01}
    model: {loss: logistic, lam: 1e-6}
    train: {scheme: preconditioned, algorithm: sgld, batch_size: 128}

  network:
    description: The two-layer network of §2.4 (i). It mixes at the same pace from 8 neurons to 4,096.
    dataset: {kind: regression, rows: 84, noise: 0.2}
    model: {kind: network, width: [8, 64, 512, 4096], output_scale: 12, lam: 4e-2, beta: 20}
    train: {dtype: float32, warmup: 10000, draws: 700, thin: 500}
    minimize: {chains: 8, patience: 2, max_rounds: 4}
    reference: {max_steps: 5000, temper: false}

  tensor:
    description: The low-rank tensor model of §2.4 (ii).
    spectrum: {family: power_law, n_modes: 6}
    dataset: {kind: regression, rows: 256, dimension: 2, noise: 0.2}
    model: {kind: tensor, rank: 2, lam: 1e-2, beta: 100}
    train: {algorithm: [gld, svrg], warmup: 20000, thin: 1500}

  allen_cahn:
    description: A user's objective and a user's scheme, both from examples/.
    spectrum: {family: brownian_bridge, n_modes: 16}
    model: {objective: examples/allen_cahn.py:energy, lam: 0.1, beta: 8}
    train:
      scheme: [semi_implicit, postprocessed, examples/crank_nicolson.py:crank_nicolson]
      step_size: 0.05
      thin: 100

studies:
  effort: 4
  problem: allen_cahn
  schemes: [semi_implicit, postprocessed, examples/crank_nicolson.py:crank_nicolson]
