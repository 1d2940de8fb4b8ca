"""The multiview network of Lu, Li, Takeuchi and Kashima, WWW 2023."""
