#!/usr/bin/env bash
# up.sh COMMAND...: starts a cluster of one node, and runs the command with kubectl set up for it.
# Only isolate.sh may call this: the kubelet has no authentication, and would reconfigure its host.
set -euo pipefail
here="$(realpath "$(dirname "$0")")"
# shellcheck source=tests/kubernetes/cluster/images.sh
source "$here/images.sh"

if (($$ != 1)) || [[ -w /proc/sys/kernel/panic ]]; then
  echo "run this through isolate.sh" >&2
  exit 1
fi

node=192.0.2.1
export KUBECONFIG="$HOME/kubeconfig"

start() {
  "$@" &>"/var/log/$1.log" &
}

await() {
  local deadline=$((SECONDS + 180))
  until "$@" &>/var/log/await.log; do
    if ((SECONDS > deadline)); then
      tail --lines 15 /var/log/*.log >&2
      echo "the cluster did not come up: '$*' keeps failing" >&2
      exit 1
    fi
    sleep 0.5
  done
}

start_api_server() {
  local token
  token="$(openssl rand -hex 16)"
  mkdir pki
  echo "$token,admin,admin,system:masters" >pki/tokens.csv
  openssl ecparam -name prime256v1 -genkey -noout -out pki/accounts.key
  openssl pkey -in pki/accounts.key -pubout -out pki/accounts.pub
  start etcd --data-dir etcd --unsafe-no-fsync --listen-peer-urls http://127.0.0.1:2380 \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir pki \
    --bind-address $node --advertise-address $node --service-cluster-ip-range 203.0.113.0/24 \
    --token-auth-file pki/tokens.csv --authorization-mode RBAC \
    --kubelet-preferred-address-types InternalIP \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file pki/accounts.pub --service-account-signing-key-file pki/accounts.key
  install --mode 600 /dev/stdin "$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
users: [{name: test, user: {token: "$token"}}]
clusters:
  - {name: test, cluster: {server: "https://$node:6443", certificate-authority: pki/apiserver.crt}}
END
}

start_controllers() {
  start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --root-ca-file pki/apiserver.crt --service-account-private-key-file pki/accounts.key \
    --flex-volume-plugin-dir "$HOME/volume-plugins"
  start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
  start coredns -conf "$here/Corefile"
}

# Fills in a configuration file of this folder.
configure() {
  sed "s|@HOME@|$HOME|; s|@PLUGINS@|$(dirname "$(command -v host-local)")|" "$here/$1" >"$1"
}

pushd "$HOME" >/dev/null
ip link add node0 type bridge
ip address add $node/24 dev node0
ip link set node0 up
start_api_server

install -D "$here/pods.conflist" cni/pods.conflist
configure containerd.toml
start containerd --config containerd.toml
await ctr version
import_images

await kubectl get --raw /readyz
start_controllers
configure kubelet.yaml
start kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip $node
await kubectl wait --for condition=Ready node/node1
await kubectl get serviceaccount default
popd >/dev/null

# Not `exec`: PID 1 has to reap the runtime's orphans.
"$@" &
wait $!
