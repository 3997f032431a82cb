#!/bin/busybox sh
# The guest's first process. When it ends, so does the VM.
set -e
export PATH=/usr/bin:/usr/sbin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
for module in /modules/*.ko; do
    [ ! -e "$module" ] || insmod "$module"
done
for disk in /sys/block/vd*; do
    read -r name < "$disk/serial" || true
    ln -s "${disk##*/}" "/dev/$name"
done
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mkdir /dev/shm /dev/pts
mount -t tmpfs tmpfs /dev/shm
mount -t devpts devpts /dev/pts

mke2fs -m 0 -i 65536 /dev/work > /dev/null
mount -t ext2 /dev/work /disk
mkdir -m 1777 /disk/tmp
mkdir /disk/work
chown 1000:1000 /disk/work
mount --bind /disk/work /work
mount --bind /disk/tmp /tmp

hostname sandbox
ip link set lo up
if [ -e /sys/class/net/eth0 ]; then
    ip address add 10.0.2.15/24 dev eth0
    ip link set eth0 up
fi
echo -1000 > /proc/self/oom_score_adj
until [ -e /dev/vport*p1 ]; do sleep 0.01; done
exec python3 -I -S /guest.py /dev/vport*p1 < /dev/null > /dev/null
