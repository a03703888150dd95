"""ABLSim: learning to perceive from final results alone."""
