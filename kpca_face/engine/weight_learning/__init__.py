"""Multiple kernel learning: the interface of a weight learner, its inputs, and the built-in learners."""
