#!/bin/sh
# Prints the Deployment of one release.
set -eu
version=${1:?usage: release.sh VERSION IMAGE}
image=${2:?usage: release.sh VERSION IMAGE}

overlay=$(mktemp -d)
trap 'rm -rf "$overlay"' EXIT
cp -R "$(dirname "$0")/base" "$overlay"
cat >"$overlay/kustomization.yaml" <<END
resources: [base]
nameSuffix: "-$version"
labels:
  - pairs: {version: "$version"}
    includeSelectors: true
images:
  - {name: classifier, newName: "$image"}
END
kubectl kustomize "$overlay"
