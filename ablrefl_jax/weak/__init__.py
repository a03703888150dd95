"""Learning from final results alone: ABLSim (Huang et al. 2021), and its two controls."""
