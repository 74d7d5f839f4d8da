"""How a detector decays as time passes, and what it takes to keep it working."""
