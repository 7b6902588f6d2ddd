name: proofkit
description: Prove a pull request's failure handling, upload the evidence, and keep one comment up to date.
branding:
  icon: check-circle
  color: green

inputs:
  scenarios:
    description: What to run, one PATH or PATH::NAME a line. By default proof.py; for a sweep, what the settings name.
    default: ""
  guard:
    description: "false, to prove every proof anew. Otherwise one that base already holds runs on head alone."
    default: "true"
  sweep:
    description: "true, to sweep the tests or the happy path for failures that nobody named."
    default: "false"
  options:
    description: More options for `proofkit run` or `proofkit sweep`, split at white space.
    default: ""
  shard:
    description: K/N, to run one part of the matrix and upload it for a later job to merge.
    default: ""
  merge:
    description: "true, to run nothing, and judge and publish the shards that earlier jobs uploaded."
    default: "false"
  downloaded:
    description: With merge, a folder into which the workflow has downloaded the shards itself.
    default: ""
  name:
    description: Names the artifact and the comment. Give each use in a pull request its own, and shards their merge's.
    default: proofkit
  comment:
    description: "false, to write only the job summary."
    default: "true"
  storage:
    description: Where the media go. One of branch, attach and s3://BUCKET/PREFIX.
    default: branch
  public-url:
    description: Where anyone can read the bucket.
    default: ""
  runner-media:
    description: "true, to publish a test runner's screenshots and videos too. Nothing watched them for secrets."
    default: "false"
  token:
    description: Posts the comment. No step that runs the app is given it.
    default: ${{ github.token }}
  python-version:
    description: proofkit's own Python, which is {python} in a scenario. The job's PATH is left alone.
    default: "3.13"

outputs:
  verdict:
    description: proven, unchanged, refuted or inconclusive. Empty for a shard and for a sweep.
    value: ${{ steps.prove.outputs.verdict }}
  evidence:
    description: The evidence folder, which also holds junit.xml.
    value: ${{ steps.prove.outputs.evidence }}
  sarif:
    description: A sweep's findings, for code scanning. Empty for a shard, and for a sweep that could not look.
    value: ${{ steps.prove.outputs.sarif }}

# Inputs reach the shell only as environment variables, so that none of them can become code.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: job
      name: Adapt to the job
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # In a container the tool cache is mounted elsewhere than this Python expects its own library.
        if ! "$PYTHON" -c "" 2> /dev/null; then
          echo "libraries=${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" >> "$GITHUB_OUTPUT"
        fi
        # There the workspace is also another user's, and actions/checkout trusts it only during its own step.
        if [[ ! -O $GITHUB_WORKSPACE ]]; then
          while IFS= read -r -d '' dot_git; do
            git config --global --add safe.directory "${dot_git%/.git}"
          done < <(find "$GITHUB_WORKSPACE" -name node_modules -prune -o -name .git -prune -print0)
        fi
        # Enterprise Server has only version 3 of the artifact actions, and github.com refuses an action that names it.
        case $GITHUB_SERVER_URL in
          https://github.com | https://*.ghe.com) echo "artifacts=true" >> "$GITHUB_OUTPUT" ;;
          *) echo "::notice::On GitHub Enterprise Server the workflow uploads the evidence itself. See docs/ci.md." ;;
        esac

    - id: install
      name: Install proofkit
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        LIBRARIES: ${{ steps.job.outputs.libraries }}
        STORAGE: ${{ inputs.storage }}
        MERGE: ${{ inputs.merge }}
      run: |
        if [[ $LIBRARIES ]]; then export LD_LIBRARY_PATH=$LIBRARIES; fi
        home=$(mktemp -d "$RUNNER_TEMP/proofkit-XXXXXX")
        extra=""
        if [[ $STORAGE == s3://* ]]; then extra="[s3]"; fi
        "$PYTHON" -m venv "$home"
        "$home/bin/pip" install --quiet "$GITHUB_ACTION_PATH$extra"
        # A project needs only some of what doctor tries, and a proof that lacks something says so itself.
        if [[ $MERGE != true ]] && ! "$home/bin/proofkit" doctor --install; then
          echo "::notice::proofkit doctor found something amiss. That matters only if your proofs need it."
        fi
        echo "home=$home" >> "$GITHUB_OUTPUT"

    - if: inputs.merge == 'true' && inputs.downloaded == '' && steps.job.outputs.artifacts == 'true'
      uses: actions/download-artifact@v8
      with:
        pattern: ${{ inputs.name }}-shard-*
        path: ${{ steps.install.outputs.home }}/shards

    - id: prove
      name: Prove
      shell: bash
      env:
        INSTALLED: ${{ steps.install.outputs.home }}
        LIBRARIES: ${{ steps.job.outputs.libraries }}
        SCENARIOS: ${{ inputs.scenarios }}
        GUARD: ${{ inputs.guard }}
        SWEEP: ${{ inputs.sweep }}
        OPTIONS: ${{ inputs.options }}
        SHARD: ${{ inputs.shard }}
        MERGE: ${{ inputs.merge }}
        DOWNLOADED: ${{ inputs.downloaded }}
        QUEUED_ON: ${{ github.event.merge_group.base_sha }}
      run: |
        if [[ $LIBRARIES ]]; then export LD_LIBRARY_PATH=$LIBRARIES; fi
        evidence=$INSTALLED/evidence
        has_settings() { [[ -f proofkit.toml ]] || grep -qs '^[[ ]*tool\.proofkit' pyproject.toml; }
        if [[ $MERGE == true ]]; then
          words=(report --out "$evidence")
          # A lone artifact is unpacked without a folder of its own.
          for verdict in "${DOWNLOADED:-$INSTALLED/shards}"/{,*/}verdict.json; do
            if [[ -f $verdict ]]; then words+=("${verdict%/*}"); fi
          done
          if [[ ${#words[@]} == 3 ]]; then
            echo "::error::No shard uploaded evidence. See the shards' logs, and give them and this job one name."
            exit 1
          fi
        else
          read -r -d '' -a options <<< "$OPTIONS" || true
          # In a merge queue the commit also holds the changes that are ahead of it.
          if [[ $QUEUED_ON && ! $OPTIONS =~ --(base|against) ]]; then options+=("--base=$QUEUED_ON"); fi
          command=run
          if [[ $SWEEP == true ]]; then command=sweep; elif [[ $GUARD != false ]]; then options+=(--guard); fi
          words=("$command" "${options[@]}" ${SHARD:+"--shard=$SHARD"} --out "$evidence")
          scenarios=()
          while read -r scenario; do
            if [[ $scenario ]]; then scenarios+=("$scenario"); fi
          done <<< "$SCENARIOS"
          if [[ ${#scenarios[@]} != 0 ]]; then
            words+=(-- "${scenarios[@]}")
          elif [[ $SWEEP != true ]] || { [[ -f proof.py ]] && ! has_settings; }; then
            words+=(-- proof.py)
          fi
        fi
        # A proof that fails is published too, so its exit code waits for the last step.
        code=0
        "$INSTALLED/bin/proofkit" "${words[@]}" || code=$?
        echo "code=$code" >> "$GITHUB_OUTPUT"
        if [[ -f $evidence/verdict.json ]]; then
          read_verdict='import json, sys; print(json.load(sys.stdin.buffer)["verdict"] or "")'
          verdict=$("$INSTALLED/bin/python" -I -c "$read_verdict" < "$evidence/verdict.json")
          whole=${verdict:+true}
          if [[ $SWEEP == true || -d $evidence/sweep-results ]]; then
            verdict=""
            if [[ $SHARD ]]; then whole=""; else whole=true; fi
            # Code scanning closes every alert that an upload lacks, so a sweep that could not look offers none.
            if [[ $whole && $code == [03] ]]; then echo "sarif=$evidence/sweep.sarif" >> "$GITHUB_OUTPUT"; fi
          fi
          {
            echo "evidence=$evidence"
            echo "verdict=$verdict"
            echo "whole=$whole"
            echo "suffix=${SHARD:+-shard-${SHARD//[^0-9]/-of-}}"
          } >> "$GITHUB_OUTPUT"
        fi

    - if: ${{ !cancelled() && steps.prove.outputs.evidence != '' && steps.job.outputs.artifacts == 'true' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.name }}${{ steps.prove.outputs.suffix }}
        path: ${{ steps.prove.outputs.evidence }}
        overwrite: true

    - if: ${{ !cancelled() && steps.prove.outputs.whole == 'true' }}
      name: Publish
      shell: bash
      env:
        INSTALLED: ${{ steps.install.outputs.home }}
        LIBRARIES: ${{ steps.job.outputs.libraries }}
        EVIDENCE: ${{ steps.prove.outputs.evidence }}
        PULL: ${{ github.event.pull_request.number }}
        COMMENT: ${{ inputs.comment }}
        COMMENT_NAME: ${{ inputs.name }}
        STORAGE: ${{ inputs.storage }}
        PUBLIC_URL: ${{ inputs.public-url }}
        WITH_RUNNER_MEDIA: ${{ inputs.runner-media }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        if [[ $LIBRARIES ]]; then export LD_LIBRARY_PATH=$LIBRARIES; fi
        words=(--summary-only)
        if [[ $PULL && $COMMENT == true ]]; then
          words=(--summary "--pr=$PULL" "--name=$COMMENT_NAME" "--storage=$STORAGE")
          if [[ $PUBLIC_URL ]]; then words+=("--public-url=$PUBLIC_URL"); fi
          if [[ $WITH_RUNNER_MEDIA == true ]]; then words+=(--runner-media); fi
        fi
        "$INSTALLED/bin/proofkit" publish "$EVIDENCE" "${words[@]}"

    - if: ${{ !cancelled() && steps.prove.outputs.code != '' }}
      name: Exit as the proof did
      shell: bash
      env:
        CODE: ${{ steps.prove.outputs.code }}
      run: |
        if [[ $CODE == 4 ]]; then echo "::error::proofkit could not judge this change. The step Prove says why."; fi
        exit "$CODE"
