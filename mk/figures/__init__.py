"""`make figures`: the tables and the picture of the docs, from results/published/."""
