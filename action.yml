name: Bowline
description: Installs a checksummed release of Bowline, and runs one of its commands

inputs:
  version:
    description: The release to install, such as v0.1.0; by default the one that this action belongs to
    default: ""
  releases-url:
    description: Where the releases are; by default the release page of this action's repository
    default: ""
  command:
    description: The arguments for bowline, with quotes as in a shell and no expansion; leave it out only to install
    default: ""

runs:
  using: composite
  steps:
    - shell: bash
      # Inputs go through variables, so that their text is never read as part of the script.
      env:
        VERSION: ${{ inputs.version }}
        RELEASES: ${{ inputs.releases-url || format('{0}/{1}/releases', github.server_url, github.action_repository) }}
        COMMAND: ${{ inputs.command }}
      run: |
        # The action may be used at a commit or a branch, which names no release.
        own_version=$(sed -n 's/^version = "\(.*\)"/v\1/p' "$GITHUB_ACTION_PATH/Cargo.toml" | head -n 1)
        "$GITHUB_ACTION_PATH/ci/install.sh" "$RELEASES" "${VERSION:-$own_version}" "$RUNNER_TEMP/bowline"
        echo "$RUNNER_TEMP/bowline" >> "$GITHUB_PATH"
        if [ -n "$COMMAND" ]; then
          words=()
          # A shell joins a line that ends in a backslash to the next one, and xargs does not.
          continuation=$'\\\n'
          printf '%s' "${COMMAND//"$continuation"/}" | xargs printf '%s\0' > "$RUNNER_TEMP/bowline-arguments"
          while IFS= read -r -d '' word; do words+=("$word"); done < "$RUNNER_TEMP/bowline-arguments"
          "$RUNNER_TEMP/bowline/bowline" "${words[@]}"
        fi
