"""From what a loader lists to the samples that are asked. No benchmark is named here."""
