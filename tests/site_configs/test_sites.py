import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import site_configs
from site_configs import SiteError, load
from site_configs.units import parse_duration, show_duration
from tests.support.launching import write_site

SLURM = 'scheduler = "slurm"\n'


def test_shipped_sites_load():
    schedulers = {
        "local": "local",
        "slurm": "slurm",
        "allocation": "allocation",
        "slurm-loopback": "slurm",
        "example-cpu-cluster": "slurm",
        "example-gpu-cluster": "slurm",
    }
    assert schedulers.keys() <= set(site_configs.names())
    assert {name: load(name).scheduler for name in schedulers} == schedulers


def test_a_kinds_table_replaces_the_top_level_and_adds_to_its_environment(tmp_path):
    text = """
        account = 4711
        partition = "cpu"
        memory_per_node = "1.5 GB"
        setup = "module load gcc"
        environment = {A = "1", B = "$HOME"}
        [training]
        partition = "gpu"
        walltime = 02:30:00
        environment = {A = 2}
    """
    site = load(write_site(tmp_path, SLURM + text))
    assert (site.solver.partition, site.training.partition) == ("cpu", "gpu")
    assert (site.solver.walltime, site.training.walltime) == (3600, 9000)
    assert site.training.account == "4711"
    assert site.training.memory_per_node == 1536 * 2**20
    assert site.training.setup == ("module load gcc",)
    assert site.training.environment == {"A": "2", "B": "$HOME"}


def test_a_users_own_folder_comes_before_the_shipped_sites(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    folder = tmp_path / "quenched" / "sites"
    folder.mkdir(parents=True)
    (folder / "local.toml").write_text('scheduler = "local"\ncores_per_node = 7')
    assert load("local").solver.cores_per_node == 7
    monkeypatch.setenv("QUENCHED_SITES", str(tmp_path))
    (tmp_path / "local.toml").write_text('scheduler = "local"\ncores_per_node = 9')
    assert load("local").solver.cores_per_node == 9


def test_a_file_saved_on_windows_is_the_same_site(tmp_path):
    text = SLURM + 'setup = """\nmodule purge\nmodule load gcc\n"""\n'
    clean = load(write_site(tmp_path, text))
    (tmp_path / "site.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(tmp_path / "site.toml") == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SLURM + 'partion = "a"', "unknown key 'partion'; did you mean 'partition'?"),
        (SLURM + "[training]\ngpu_per_node = 1", "in [training]; did you mean 'gpus_per_node'?"),
        (SLURM + "[trainig]\ngpus_per_node = 1", "did you mean 'training'?"),
        (SLURM + '[training]\nmpi = "pmix"', "mpi is not allowed in [training]"),
        (SLURM + '[environment]\npartition = "a"', "partition is under [environment]"),
        (SLURM + 'walltime = "10:00"', "walltime = '10:00': write a duration as"),
        (SLURM + "[solver]\nwalltime = 60", "solver.walltime = 60: write a duration as"),
        (SLURM + "memory_per_node = 64", "memory_per_node = 64: write memory with its unit"),
        (SLURM + "max_blocks = 0", "max_blocks = 0: input should be greater"),
        (SLURM + "max_blocks = true", "max_blocks = True"),
        (SLURM + 'account = "a\\n#SBATCH --nodes=99"', "a name without spaces"),
        (SLURM + 'sbatch_options = ["--x\\nls"]', "one option on one line"),
        (SLURM + 'environment = {"A B" = "1"}', "the name of a variable"),
        (SLURM + 'interface = "ib0"\naddress = "10.0.0.1"', "not both"),
        (SLURM + "ports = [55000, 54000]", "the lower one first"),
        (SLURM + 'ports = "54000-55000"', "ports = '54000-55000': write them as [first, last]"),
        (SLURM + 'memory_per_cpu = "2G"\nmemory_per_node = "8G"', "not both"),
        (SLURM + "account = mine", "not valid TOML: Invalid value (at line 2"),
        ('scheduler = "pbs"', "'local', 'slurm' or 'allocation'"),
        ('scheduler = "local"\npartition = "a"', 'partition only applies with scheduler = "slurm"'),
        ("", "scheduler is missing"),
    ],
)
def test_a_fault_in_the_file_is_named(tmp_path, text, message):
    with pytest.raises(SiteError, match=re.escape(message)) as caught:
        load(write_site(tmp_path, text))
    assert "site.toml" in str(caught.value) and "\n" not in str(caught.value)


def test_an_unknown_site_gets_the_nearest_name():
    with pytest.raises(SiteError, match="did you mean 'slurm'"):
        load("slrum")
    with pytest.raises(SiteError, match=r"mine\.toml does not exist"):
        load("mine.toml")


@given(st.integers(1, 10**7))
def test_a_duration_reads_back(seconds):
    assert parse_duration(show_duration(seconds)) == parse_duration(f"{seconds}s") == seconds


@pytest.mark.parametrize(
    "option", ["-pgpu", "-p 'gpu'", '--partition="gpu"', "--exclusive -p gpu  # not -p cpu"]
)
def test_a_partition_among_the_sbatch_options_is_read_as_sbatch_reads_it(option):
    resources = site_configs.Resources(sbatch_options=[option, "--comment='a -p b'"])
    assert resources.with_defaults({}).partition == "gpu"


def test_a_kinds_memory_replaces_the_top_levels_however_that_is_given(tmp_path):
    file = tmp_path / "site.toml"
    file.write_text(SLURM + 'memory_per_cpu = "2G"\n[training]\nmemory_per_node = "8G"\n')
    training = load(file).training
    assert (training.memory_per_cpu, training.memory_per_node) == (None, 8 * 2**30)
