"""Reproduction of Figs. 3 to 6 of Ortín et al. (2015), and checks of its numerical claims."""
