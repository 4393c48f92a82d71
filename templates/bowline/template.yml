# The GitLab CI component. GitLab looks for it only here. A component brings no files along, so it repeats ci/install.sh.
spec:
  inputs:
    version:
      description: The release to install, such as v0.1.0
    releases-url:
      description: Where the releases are, with download/VERSION/checksums.txt below it
    command:
      description: The arguments for bowline, as in a shell
    job-name:
      default: bowline
    stage:
      default: deploy
    image:
      description: An image with curl and tar
      default: buildpack-deps:bookworm-curl
---
"$[[ inputs.job-name ]]":
  stage: $[[ inputs.stage ]]
  image: $[[ inputs.image ]]
  variables:
    BOWLINE_DOWNLOADS: $[[ inputs.releases-url ]]
    BOWLINE_VERSION: $[[ inputs.version ]]
  script:
    - |
      set -eu
      releases=$BOWLINE_DOWNLOADS version=$BOWLINE_VERSION folder=$(mktemp -d)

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
    - |
      "$folder/bowline" $[[ inputs.command ]]
