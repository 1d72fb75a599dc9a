"""Trained models: fitting one method on a whole dataset, saving and updating it, and predicting on new photos."""
