#!/usr/bin/env bash
# Builds all that a release holds. Each platform compiles its own programs, and one Linux machine does the rest.
#
#   release.sh build PROGRAMS TARGET...
#       Compiles the program for each Rust target into PROGRAMS/TARGET/. A musl target needs musl-gcc.
#       BOWLINE_EMBED_MANIFESTS is the full path of the default Flux version's manifests.tar.gz, which the program carries.
#   release.sh package PROGRAMS OUTPUT RELEASES_URL
#       Writes the files of the release page to OUTPUT/assets/, and a Terraform network mirror to OUTPUT/mirror/.
#       If SIGNING_KEY names a key in GnuPG's ring, it signs the provider's checksums, as Terraform's registry requires.
#   release.sh image PROGRAMS REPOSITORY
#       Pushes an image of the Linux programs as REPOSITORY:vVERSION, with crane.
set -euo pipefail
shopt -s nullglob

root=$(cd "$(dirname "$0")/.." && pwd)
version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml" | head -n 1)
provider=terraform-provider-bowline
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
  echo "error: $1" >&2
  exit 1
}

# Sets `os` and `processor` to Go's names for a Rust target, and `suffix` to the ending of its programs.
describe() {
  case $1 in
    *-linux-musl) os=linux suffix="" ;;
    *-apple-darwin) os=darwin suffix="" ;;
    *-windows-msvc) os=windows suffix=.exe ;;
    *) fail "$1 is no target of a release; use one for Linux with musl, for macOS or for Windows" ;;
  esac
  case $1 in
    x86_64-*) processor=amd64 ;;
    aarch64-*) processor=arm64 ;;
    *) fail "$1 is no target of a release; use one for x86_64 or aarch64" ;;
  esac
}

# Sets `programs` to the folder's full path, and `targets` to the targets that it has a program for.
find_programs() {
  programs=$(cd "$1" && pwd)
  targets=()
  for program in "$programs"/*/bowline*; do
    targets+=("$(basename "$(dirname "$program")")")
  done
  [[ ${#targets[@]} -gt 0 ]] || fail "$1 holds no TARGET/bowline; run \`build\` first"
}

checksum() {
  sha256sum < "$1" | cut -d ' ' -f 1
}

build() {
  local programs=$1 target
  shift
  [[ -f ${BOWLINE_EMBED_MANIFESTS:-} ]] || fail "set BOWLINE_EMBED_MANIFESTS to the full path of Flux's manifests.tar.gz"
  for target in "$@"; do
    describe "$target"
    cargo build --manifest-path "$root/Cargo.toml" --target-dir "$root/target" --locked --package bowline \
      --config "$root/.cargo/config.toml" --profile dist --target "$target"
    mkdir -p "$programs/$target"
    cp "$root/target/$target/dist/bowline$suffix" "$programs/$target/"
    # A program that asks for a loader does not start in an image without that loader, such as Terraform's own.
    if [[ $os == linux && $(readelf --program-headers "$programs/$target/bowline") == *INTERP* ]]; then
      fail "the program for $target is not static"
    fi
  done
}

# The archive that people, `cargo binstall`, Homebrew and ci/install.sh download.
pack_program() {
  local target=$1 name=bowline-$1
  mkdir "$work/$name"
  cp -r "$root"/{README.md,LICENSE,completions,docs,man,schema,templates} "$work/$name"
  install -m 755 "$programs/$target/bowline$suffix" "$work/$name"
  if [[ $os == windows ]]; then
    (cd "$work" && zip -qr "$assets/$name.zip" "$name")
  else
    # flux runs a file with this name in its plugin folder as `flux bowline`.
    ln -s bowline "$work/$name/flux-bowline"
    tar -czf "$assets/$name.tar.gz" -C "$work" --owner=0 --group=0 "$name"
  fi
}

# The same program under the names that Terraform's registry expects. It prints the mirror's entry for the archive.
pack_provider() {
  local program=${provider}_v$version$suffix archive=${provider}_${version}_${os}_$processor.zip hash
  install -m 755 "$programs/$1/bowline$suffix" "$work/$program"
  (cd "$work" && zip -q "$assets/$archive" "$program")
  cp "$assets/$archive" "$mirror"
  # A lock file's `h1:` is the checksum of the list of the unpacked files' checksums.
  hash=$(cd "$work" && sha256sum "$program" | openssl dgst -sha256 -binary | base64)
  printf '"%s_%s": {"url": "%s", "hashes": ["h1:%s"]}\n' "$os" "$processor" "$archive" "$hash"
}

formula_download() {
  local archive=bowline-$2.tar.gz
  [[ -f $assets/$archive ]] || return 0
  printf '    on_%s do\n      url "%s"\n      sha256 "%s"\n    end\n' \
    "$1" "$releases/download/v$version/$archive" "$(checksum "$assets/$archive")"
}

formula() {
  cat << END
class Bowline < Formula
  desc "$(sed -n 's/^description = "\(.*\)"/\1/p' "$root/Cargo.toml")"
  homepage "${releases%/releases}"
  version "$version"
  license "Apache-2.0"

  on_macos do
$(formula_download arm aarch64-apple-darwin && formula_download intel x86_64-apple-darwin)
  end

  on_linux do
$(formula_download arm aarch64-unknown-linux-musl && formula_download intel x86_64-unknown-linux-musl)
  end

  def install
    bin.install "bowline"
    bin.install_symlink "bowline" => "flux-bowline"
    man1.install Dir["man/*.1"]
    bash_completion.install "completions/bowline.bash" => "bowline"
    fish_completion.install "completions/bowline.fish"
    zsh_completion.install "completions/_bowline"
  end

  test do
    assert_match version.to_s, shell_output("#{bin}/bowline --version")
  end
end
END
}

package() {
  local releases=${3%/} assets mirror target sums=${provider}_${version}_SHA256SUMS
  find_programs "$1"
  [[ ! -e $2/assets && ! -e $2/mirror ]] || fail "$2 already holds a release; name another folder"
  mkdir -p "$2/assets" "$2/mirror/localhost/bowline/bowline"
  assets=$(cd "$2/assets" && pwd) mirror=$(cd "$2/mirror/localhost/bowline/bowline" && pwd)

  for target in "${targets[@]}"; do
    describe "$target"
    pack_program "$target"
    pack_provider "$target" >> "$work/entries"
  done
  echo "{\"versions\": {\"$version\": {}}}" > "$mirror/index.json"
  echo "{\"archives\": {$(paste -s -d , "$work/entries")}}" > "$mirror/$version.json"
  tar -czf "$assets/${provider}_${version}_mirror.tar.gz" -C "$2/mirror" --owner=0 --group=0 localhost
  formula > "$assets/bowline.rb"

  cd "$assets"
  echo '{"version": 1, "metadata": {"protocol_versions": ["6.0"]}}' > "${provider}_${version}_manifest.json"
  sha256sum "$provider"_*.zip "${provider}_${version}_manifest.json" > "$sums"
  if [[ -n ${SIGNING_KEY:-} ]]; then
    gpg --batch --local-user "$SIGNING_KEY" --detach-sign "$sums"
  fi
  sha256sum -- * > "$work/checksums.txt"
  mv "$work/checksums.txt" .
}

# The image holds the program, this machine's list of certificate authorities, and a folder to write in.
image() {
  local tag=$2:v$version images=() target files
  find_programs "$1"
  for target in "${targets[@]}"; do
    describe "$target"
    [[ $os == linux ]] || continue
    files=$work/$target
    install -D -m 755 "$programs/$target/bowline" "$files/usr/local/bin/bowline"
    install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$files/etc/ssl/certs/ca-certificates.crt"
    install -d -m 1777 "$files/tmp"
    tar -cf "$files.tar" -C "$files" --owner=0 --group=0 etc tmp usr
    crane append --oci-empty-base --new_layer "$files.tar" --new_tag "$tag-$processor"
    crane mutate "$tag-$processor" --set-platform "linux/$processor" --entrypoint /usr/local/bin/bowline \
      --user 65532:65532 --env HOME=/tmp --env PATH=/usr/local/bin
    images+=(--manifest "$tag-$processor")
  done
  [[ ${#images[@]} -gt 0 ]] || fail "$1 holds no program for Linux"
  crane index append "${images[@]}" --tag "$tag"
}

case ${1:-}/$# in
  build/[3-9] | package/4 | image/3) "$@" ;;
  *)
    sed -n '2,11s/^# \{0,1\}//p' "$0" >&2
    exit 2
    ;;
esac
