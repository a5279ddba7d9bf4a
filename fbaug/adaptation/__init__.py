"""Adapting a model to unlabelled images: what a method provides, and the baselines."""
