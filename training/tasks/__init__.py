"""What can be learned. `training.catalog` names the tasks."""
