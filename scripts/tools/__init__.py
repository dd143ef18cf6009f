"""The code of scripts/study, scripts/plot and scripts/verify."""
