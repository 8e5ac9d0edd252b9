"""The networks. `training.catalog` names them and holds their default sizes."""
