"""From energies to probabilities, and what to ask next."""
