"""Running a campaign: its stages become tasks of Parsl's DataFlowKernel."""
