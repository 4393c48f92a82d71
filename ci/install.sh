#!/bin/sh
# Installs a release of Bowline after checking it against the release's checksums.
# Usage: install.sh RELEASES_URL VERSION FOLDER
set -eu
releases=$1 version=$2 folder=$3

case "$(uname -s) $(uname -m)" in
  "Linux x86_64") target=x86_64-unknown-linux-musl ;;
  "Linux aarch64") target=aarch64-unknown-linux-musl ;;
  "Darwin x86_64") target=x86_64-apple-darwin ;;
  "Darwin arm64") target=aarch64-apple-darwin ;;
  *) echo "error: this script installs only on Linux and macOS, on x86-64 or Arm" >&2; exit 1 ;;
esac

download=$(mktemp -d)
trap 'rm -rf "$download"' EXIT
fetch() {
  curl --fail --silent --show-error --location --retry 3 --output "$download/$1" "$releases/download/$version/$1"
}
fetch checksums.txt
# The first release has no static program for Linux.
grep -qF "bowline-$target" "$download/checksums.txt" || target=$(echo "$target" | sed s/musl/gnu/)
archive="bowline-$target.tar.gz"
fetch "$archive"

if command -v sha256sum > /dev/null; then
  actual=$(cd "$download" && sha256sum "$archive")
else
  actual=$(cd "$download" && shasum -a 256 "$archive")
fi
if ! grep -qxF "$actual" "$download/checksums.txt"; then
  echo "error: $archive does not match its checksum; try again, and if it persists do not trust this download" >&2
  exit 1
fi

mkdir -p "$folder"
tar -xzf "$download/$archive" -C "$folder" --strip-components=1 "bowline-$target/bowline"
