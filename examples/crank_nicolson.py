"""A user's scheme: one step of all chains. `noise` is √(2η/β)·ξ, and `d` is the diagonal of D."""


def crank_nicolson(x, gradient, noise, eta, d):
    return ((1 - eta * d / 2) * x - eta * gradient(x) + noise) / (1 + eta * d / 2)
