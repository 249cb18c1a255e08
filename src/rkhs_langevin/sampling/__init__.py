"""`rl.sample`, which joins the dynamics to checkpoints and labelled results."""
