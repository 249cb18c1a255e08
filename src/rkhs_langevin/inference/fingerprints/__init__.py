"""What tells one run from another, so that a checkpoint serves only the run that wrote it.

A `fingerprint` has three layers.

1. The key hashes the settings, the data and this package's code. It names the checkpoint.
2. The user's functions and objects are followed to all that they refer to (`user_objects`). What the run itself
   changes there, such as a counter or a cache, is state and not a setting, and is left out.
3. What cannot be seen that way, such as a file that a function reads, shows in the model's `answers` and in
   `scheme_steps`.

The first two are walks by `dependencies`. It has `objects` and `functions` split each thing that it meets into a
label (`labels`) and parts. How far they look depends on whose code it is (`origins`).
"""
