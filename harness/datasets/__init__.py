"""Turn what a loader lists into the samples that are asked. No benchmark is named here."""
