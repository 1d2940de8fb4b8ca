"""How models are searched: spaces, the study, Ray, and the run folder."""
