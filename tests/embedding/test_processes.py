"""The library inside someone else's process: threads, forks, exits, signals and an unreliable cache."""

import os
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fastmetrics
from tests.metrics import sample

PACKAGE = Path(fastmetrics.__file__).parent
SET_UP = """
import numpy as np
import fastmetrics as fm

Y = np.arange(600_000) % 2
P = Y + np.arange(600_000) % 4 // 2  # Half of the predictions are 1 too high.

def mse(_=None):
    return fm.mean_squared_error(Y, P)

def auc(_=None):
    return fm.roc_auc_score(Y, P)
"""
NO_COMPILING = """
from numba.core import event

class Refuse(event.Listener):
    def on_start(self, event):
        raise SystemExit(f"compiled {event.data}")

    on_end = on_start

event.register("numba:compile", Refuse())
"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or file modes")


def start(folder, code, source=PACKAGE.parent, **environment):
    script = folder / f"script_{len(list(folder.glob('*.py')))}.py"
    script.write_text(SET_UP + textwrap.dedent(code))
    environment = {**os.environ, "PYTHONPATH": str(source), "NUMBA_NUM_THREADS": "2", **environment}
    environment = {name: str(value) for name, value in environment.items() if value is not None}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, script], env=environment, cwd=folder, **pipes)


def output(process):
    try:
        out, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return out.strip()


def run(*arguments, **environment):
    return output(start(*arguments, **environment))


def copy_of_the_package(folder):
    """Without the kernels' cache. The other modules keep their bytecode."""

    def left_out(source, names):
        return ["__pycache__"] if Path(source).name == "_kernels" else []

    shutil.copytree(PACKAGE, folder / "site" / "fastmetrics", ignore=left_out)
    return folder / "site"


def test_eight_threads_at_once_from_a_cold_cache_and_then_nothing_compiles(tmp_path):
    calls = """
    from concurrent.futures import ThreadPoolExecutor

    def everything(_):
        folds = next(fm.KFold(2, shuffle=True, random_state=0).split(Y))
        area = fm.roc_auc_score(Y[:8000], P[:8000])  # The kernels for many rows take seconds to compile.
        return mse(), area, fm.accuracy_score(Y, P), round(fm.log_loss(Y, Y * 0 + 0.5), 3), len(folds[0])

    with ThreadPoolExecutor(8) as pool:
        print(set(pool.map(everything, range(32))))
    """
    expected, cache = "{(0.5, 0.875, 0.5, 0.693, 300000)}", tmp_path / "cache"
    assert run(tmp_path, calls, NUMBA_CACHE_DIR=cache) == expected
    assert run(tmp_path, NO_COMPILING + textwrap.dedent(calls), NUMBA_CACHE_DIR=cache) == expected


def test_eight_threads_rank_many_rows_at_once():
    y, scores = sample("scores", 300_000)
    with ThreadPoolExecutor(8) as pool:
        found = set(pool.map(lambda _: fastmetrics.roc_auc_score(y, scores), range(32)))
    assert found == {fastmetrics.roc_auc_score(y, scores)}


@posix
def test_a_fork_after_use_and_during_compilation(tmp_path):
    code = """
    import os, threading, time

    mse()
    threading.Thread(target=fm.r2_score, args=(Y, P)).start()
    time.sleep(0.05)
    if os.fork() == 0:
        found = mse(), round(fm.r2_score(Y, P), 9), threading.active_count()
        os._exit(int(found != (0.5, -1, min(2, fm.get_num_threads()))))
    print(os.wait()[1], mse())
    """
    assert run(tmp_path, code, NUMBA_CACHE_DIR=tmp_path / "cache") == "0 0.5"


@pytest.mark.parametrize("method", [pytest.param("fork", marks=posix), "spawn"])
def test_multiprocessing(tmp_path, method):
    code = f"""
    import multiprocessing

    if __name__ == "__main__":
        auc()
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            print(set(pool.map(auc, range(4))))
    """
    assert run(tmp_path, code) == "{0.875}"


def test_joblib(tmp_path):
    code = """
    from joblib import Parallel, delayed

    print(auc(), set(Parallel(2)(delayed(fm.roc_auc_score)(Y, P) for _ in range(4))))
    """
    assert run(tmp_path, code) == "0.875 {0.875}"


@pytest.mark.parametrize("before", ["", "mse()"])
def test_a_call_from_atexit(tmp_path, before):
    assert (
        run(tmp_path, f"import atexit\natexit.register(lambda: print(mse(), auc()))\n{before}") == "0.5 0.875"
    )


def test_an_install_that_cannot_be_written_to_and_no_home(tmp_path):
    site = copy_of_the_package(tmp_path)
    (site / "fastmetrics" / "_kernels" / "__pycache__").touch()  # Unlike a file mode, this stops root too.
    nowhere = {"HOME": os.devnull, "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}
    assert run(tmp_path, "print(mse())", site, **nowhere) == "0.5"
    assert not list(tmp_path.rglob("*.nb?"))


def test_a_truncated_cache_file_is_replaced(tmp_path):
    cache = tmp_path / "cache"
    run(tmp_path, "mse()", NUMBA_CACHE_DIR=cache)
    [file] = cache.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert run(tmp_path, "print(mse())", NUMBA_CACHE_DIR=cache) == "0.5"
    assert run(tmp_path, NO_COMPILING + "print(mse())", NUMBA_CACHE_DIR=cache) == "0.5"


def test_the_cache_of_an_image_serves_another_processor_and_a_user_who_cannot_write(tmp_path):
    site = copy_of_the_package(tmp_path)
    portable = {"NUMBA_CACHE_DIR": None, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    run(tmp_path, "mse()", site, **portable)
    for file in site.glob("*/_kernels/*.py"):  # Packing an image changes the times of its files.
        os.utime(file, (0, 0))
    elsewhere = """
    import os, sys
    import llvmlite.binding as llvm

    def refuse_writing(event, args):
        if event == "os.mkdir" or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
            raise PermissionError

    sys.addaudithook(refuse_writing)
    llvm.get_host_cpu_name = lambda: "another"
    llvm.get_host_cpu_features = lambda: llvm.FeatureMap(another=True)
    """
    code = textwrap.dedent(elsewhere) + NO_COMPILING + "print(mse())"
    assert run(tmp_path, code, site, **portable) == "0.5"
    run(tmp_path, "mse()", site, NUMBA_CACHE_DIR=None, NUMBA_CPU_NAME=None, NUMBA_CPU_FEATURES=None)
    assert len(list(site.rglob("*.nbc"))) == 2  # Code for the host is kept apart.


def test_a_users_own_numba_functions_compile_before_and_after_ours(tmp_path):
    code = """
    import numba

    def total(values):  # It needs parts of Numba that kernels go without, and parts that they use too.
        return max((values * 2).sum(), 1.0) + np.float64(0.0).view(np.int64)

    before = numba.njit(total)(np.ones(3))
    print(before, fm.log_loss([0, 1], [0.5, 0.5]) == np.log(2), numba.njit(total)(np.ones(3)))
    """
    assert run(tmp_path, code, NUMBA_CACHE_DIR=tmp_path / "cache") == "6.0 True 6.0"


def test_kernels_compile_after_a_users_function_has_taken_the_same_built_ins(tmp_path):
    (tmp_path / "loops.py").write_text(
        "from __future__ import annotations\n"
        "def least(a: int, b: int): return min(a, b)\n"
        "def twice(a: int, b: int): return 2 * min(a, b)\n"
    )
    code = f"""
    import sys
    import numba
    from fastmetrics._kernels.compile import kernel

    sys.path.append({str(tmp_path)!r})
    from loops import least, twice

    for loop in (least, twice):
        print(numba.njit(loop)(3, 4), kernel(loop)(3, 4), end=" ")
    """
    assert run(tmp_path, code, NUMBA_CACHE_DIR=tmp_path / "cache") == "3 3 6 6"


def test_several_processes_on_one_empty_cache(tmp_path):
    dtypes, cache = ["f8", "f4", "i8"], tmp_path / "cache"
    codes = [
        f"print([fm.mean_squared_error(Y.astype(d), P) for d in {dtypes[i:] + dtypes[:i]}])" for i in range(3)
    ]
    processes = [start(tmp_path, code, NUMBA_CACHE_DIR=cache) for code in codes]
    assert {output(process) for process in processes} == {"[0.5, 0.5, 0.5]"}
    assert run(tmp_path, NO_COMPILING + codes[0], NUMBA_CACHE_DIR=cache) == "[0.5, 0.5, 0.5]"


def test_an_upgrade_of_a_callee_in_another_file_over_an_old_cache(tmp_path):
    site = copy_of_the_package(tmp_path)
    assert run(tmp_path, "print(mse())", site, NUMBA_CACHE_DIR=None) == "0.5"
    losses = site / "fastmetrics" / "_kernels" / "losses.py"
    losses.write_text(
        losses.read_text().replace("return (y - p) * (y - p)\n", "return 3 * (y - p) * (y - p)\n")
    )
    assert run(tmp_path, "print(mse())", site, NUMBA_CACHE_DIR=None) == "1.5"


@posix
def test_ctrl_c_ends_a_call_that_would_take_hours(tmp_path):
    code = """
    import os, signal, threading

    endless = np.broadcast_to(1.0, 10**13)
    fm.mean_squared_error(endless[:9], endless[:9])
    fm.evaluate(Y, P, "roc_auc", ci=0.9, method="bootstrap", n_resamples=40)
    for call in (
        lambda: fm.mean_squared_error(endless[: 10**12], endless[: 10**12]),
        lambda: fm.evaluate(Y, P, "roc_auc", ci=0.9, method="bootstrap", n_resamples=10**6),
    ):
        threading.Timer(0.25, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            call()
        except KeyboardInterrupt:
            print("stopped", mse())
    """
    assert run(tmp_path, code).splitlines() == ["stopped 0.5"] * 2


def test_no_global_setting_changes(tmp_path):
    code = """
    import os, warnings
    import numba

    numba.njit(lambda x: np.float64(x).view(np.int64))(1.0)  # Numba's own first use imports much.

    def settings():
        config = {name: value for name, value in vars(numba.config).items() if name.isupper()}
        seed = np.random.get_state()[1].tolist()
        return config, np.geterr(), np.get_printoptions(), list(warnings.filters), dict(os.environ), seed

    before = settings()
    print(fm.evaluate(Y, P, ["roc_auc", "mse"], ci=0.9, n_resamples=40, by=Y).groups["mse"])
    fm.set_num_threads(1)
    print(settings() == before, numba.np.ufunc.parallel._is_initialized)
    """
    assert run(tmp_path, code).splitlines() == ["[0.5 0.5]", "True False"]


def test_importing_loads_neither_numba_nor_an_extra(tmp_path):
    code = (
        "import sys\nprint({'numba', 'llvmlite', 'dask', 'duckdb', 'matplotlib', 'rich'} & set(sys.modules))"
    )
    assert run(tmp_path, code) == "set()"


@pytest.mark.parametrize(
    ("numba", "omp", "capped"), [("1", None, True), (None, "1,4", True), ("9999", "1", False)]
)
def test_the_default_thread_count(tmp_path, numba, omp, capped):
    code = "print(fm.get_num_threads())"
    cores = run(tmp_path, code, NUMBA_NUM_THREADS=None, OMP_NUM_THREADS=None)
    assert 1 <= int(cores) <= os.cpu_count()
    assert run(tmp_path, code, NUMBA_NUM_THREADS=numba, OMP_NUM_THREADS=omp) == ("1" if capped else cores)


def test_warmup_leaves_nothing_common_to_compile(tmp_path):
    code = """
    from fastmetrics._kernels import compile

    fm.warmup()
    del compile._add_signature  # From here on, a kernel can be neither compiled nor loaded.
    scores = P / 2
    for rows in (100, len(Y)):
        y, p = Y[:rows], scores[:rows]
        for weights in (None, p + 1):
            for function in (fm.roc_auc_score, fm.average_precision_score, fm.roc_curve, fm.log_loss):
                function(y, p, sample_weight=weights)
            for function in (fm.mean_squared_error, fm.r2_score, fm.root_mean_squared_log_error):
                function(p, p, sample_weight=weights)
            fm.f1_score(y, P[:rows], average="macro", sample_weight=weights)
    print(fm.f1_score(Y, Y))
    """
    assert run(tmp_path, code) == "1.0"
