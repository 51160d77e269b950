#!/usr/bin/env bash
# Prints the files that tokdyno's probes read on this Linux machine, as a test for tests/machines/.
# It holds no host name, serial number, mount or cgroup name.
set -euo pipefail

cpus=/sys/devices/system/cpu
for path in /proc/cpuinfo /proc/meminfo /etc/os-release /proc/sys/kernel/arch $cpus/online \
    "$cpus"/cpu[0-9]*/{cpu_capacity,cpufreq/{cpuinfo_max_freq,base_frequency}} \
    "$cpus"/cpu[0-9]*/topology/{core_id,physical_package_id,core_cpus,package_cpus} \
    "$cpus"/cpu[0-9]*/cache/index*/{level,type,size,shared_cpu_map} \
    /sys/bus/pci/devices/*/{class,vendor,device}; do
    if [ -r "$path" ]; then
        echo "== $path"
        sed -E '/^(Serial|microcode|bugs|[A-Z_]*URL)/d' "$path"
    fi
done
