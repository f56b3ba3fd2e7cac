"""`toolring eval`: read cases, run them on models, grade the runs and sum them up."""
