import campaign
import quenched
import solvers
import training


def test_every_public_name_is_reached_from_the_top():
    for package in (solvers, training, campaign):
        for name in package.__all__:
            assert getattr(quenched, name) is getattr(package, name)
            assert name in dir(quenched)
