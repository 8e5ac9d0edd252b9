from launch import machine
from quenched.doctor import examine


def test_doctor_says_how_to_get_mpi_where_there_is_none(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(machine, "find_mpiexec", lambda: None)
    assert not examine("local", tmp_path)
    report = capsys.readouterr().out
    assert "ok       one rank" in report
    for check in ("MPI world", "parallel HDF5", "Horovod"):
        assert f"FAILED   {check}: mpi4py or mpiexec is not installed" in report
    assert "make setup" in report
