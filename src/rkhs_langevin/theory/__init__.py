"""The assumptions and bounds of Muzellec et al. (2022), evaluated for a problem."""
