"""Crowd-(t)STE (Li, Endo and Kashima, ICONIP 2021) and its STE and t-STE baselines."""
