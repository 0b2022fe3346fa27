from bench.common import count


def pytest_addoption(parser):
    parser.addoption("--max-rows", type=count, default=10**9, help="shrink the large cases, for a quick try")
