"""Two launchers on loopback, standing in for two machines."""

import socket
from concurrent.futures import ThreadPoolExecutor


def on_two_machines(child, command, variables=({}, {})):
    """Each has its own launcher, cache and output folder."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def machine(number):
        launcher = (
            "-m accelerate.commands.launch --multi_gpu --num_machines 2 --num_processes 2 "
            f"--machine_rank {number} --main_process_ip 127.0.0.1 --main_process_port {port} -m vl_tasks"
        )
        places = f"--cache_dir cache{number} --output_path out{number}"
        return child(
            f"{command} {places}", launcher=launcher.split(), GLOO_SOCKET_IFNAME="lo", **variables[number]
        )

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(machine, range(2)))
