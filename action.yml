name: culprit-mcp
description: Fail on a regression since the base, and name the commit that brought it.

inputs:
  command:
    description: The check, as one shell string. By default, the check in culprit-mcp.toml.
    default: ""
  base:
    description: The branch to merge into, or the last commit that passed. By default, the event's.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  arguments:
    description: Further options of `culprit-mcp ci`, one on each line, as in `--measure=time`.
    default: ""
  extras:
    description: The package's extras to install, such as `openai`.
    default: ""
  working-directory:
    description: Where the check runs.
    default: .

outputs:
  verdict:
    description: no_regression, regression or cannot_tell.
    value: ${{ steps.gate.outputs.verdict }}
  report:
    description: The path of the Markdown report.
    value: ${{ steps.gate.outputs.report }}

# Inputs reach the shell only as variables, so that none is read as code.
runs:
  using: composite
  steps:
    - name: Install culprit-mcp
      shell: bash
      env:
        CULPRIT_EXTRAS: ${{ inputs.extras }}
      # In an environment of its own, which is not put on the path, so the project keeps its Python.
      run: |
        for python in python3 python3.14 python3.13 python3.12 python3.11; do
          "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        "$python" -m venv "$RUNNER_TEMP/culprit-mcp"
        "$RUNNER_TEMP/culprit-mcp/bin/python" -m pip install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH/.${CULPRIT_EXTRAS:+[$CULPRIT_EXTRAS]}"

    - name: Look for a regression
      id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        CULPRIT_COMMAND: ${{ inputs.command }}
        CULPRIT_BASE: ${{ inputs.base }}
        CULPRIT_ARGUMENTS: ${{ inputs.arguments }}
      run: |
        report="$RUNNER_TEMP/culprit-mcp-report.md"
        words=("--base=$CULPRIT_BASE" "--out=$report")
        while IFS=$' \t\r' read -r line; do
          if [[ $line =~ ^(--[a-z-]+)\ +(.*)$ ]]; then
            words+=("${BASH_REMATCH[1]}=${BASH_REMATCH[2]}")
          elif [ -n "$line" ]; then
            words+=("$line")
          fi
        done <<<"$CULPRIT_ARGUMENTS"
        if [ -n "$CULPRIT_COMMAND" ]; then
          words+=(-- "$CULPRIT_COMMAND")
        fi

        # Tests' output and commits' messages go to the log, where the runner must not take them for its commands.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        code=0
        "$RUNNER_TEMP/culprit-mcp/bin/culprit-mcp" ci "${words[@]}" 2>&1 || code=$?
        echo "::$token::"

        verdicts=(no_regression regression)
        echo "verdict=${verdicts[$code]:-cannot_tell}" >>"$GITHUB_OUTPUT"
        echo "report=$report" >>"$GITHUB_OUTPUT"
        exit "$code"
