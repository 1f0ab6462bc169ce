name: Reprise
description: Records a step, and explains a failure against the last passing run
inputs:
  run:
    description: The step's commands, for bash
    required: true
  options:
    description: Options of a run, such as `--timeout 1200 -e NPM_TOKEN`
    default: ""
  artifact:
    description: The name of the artifact and of the baseline; a matrix needs one for each job
    default: reprise-${{ github.job }}
  recipients:
    description: The age or SSH public keys, one on each line, to which a failure's recording is encrypted and uploaded
    default: ""
  upload-recording:
    description: Whether to upload the recording unencrypted. It holds every file and variable that the step read
    default: "false"
  rerun:
    description: Whether to undo a failed run, and verify the step from the starting files
    default: "false"
  tarball:
    description: The path or HTTPS URL of a tarball from `./dev package`, which replaces the build
    default: ""
outputs:
  json:
    description: What the step wrote to $GITHUB_OUTPUT, as a JSON object
    value: ${{ toJSON(steps.run.outputs) }}
runs:
  using: composite
  steps:
    - name: Prepare
      id: prepare
      shell: bash
      env:
        REPRISE_ACTION_TARBALL: ${{ inputs.tarball }}
      run: '"$GITHUB_ACTION_PATH/packaging/github-action" prepare'
    - name: Restore the build
      id: build-cache
      if: steps.prepare.outputs.build-key
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/reprise-tarball
        key: ${{ steps.prepare.outputs.build-key }}
    - name: Install micromamba
      if: steps.prepare.outputs.build-key && steps.build-cache.outputs.cache-hit != 'true'
      uses: mamba-org/setup-micromamba@v3
      with:
        init-shell: none
        micromamba-binary-path: ${{ runner.temp }}/reprise-toolchain/micromamba
    - name: Build Reprise
      id: build
      if: steps.prepare.outputs.build-key && steps.build-cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/github-action" build'
    # A post step would not save it when the job fails.
    - name: Save the build
      if: steps.build.outcome == 'success'
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/reprise-tarball
        key: ${{ steps.prepare.outputs.build-key }}
    - name: Install Reprise
      shell: bash
      env:
        REPRISE_ACTION_TARBALL: ${{ inputs.tarball }}
        REPRISE_ACTION_RECIPIENTS: ${{ inputs.recipients }}
      run: '"$GITHUB_ACTION_PATH/packaging/github-action" install'
    - name: Restore the baseline
      id: baseline-cache
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/reprise/baseline
        key: reprise-baseline:${{ inputs.artifact }}:${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: "reprise-baseline:${{ inputs.artifact }}:"
    - name: Run the step
      id: run
      shell: bash
      env:
        REPRISE_ACTION_RUN: ${{ inputs.run }}
        REPRISE_ACTION_OPTIONS: ${{ inputs.options }}
        REPRISE_ACTION_RECIPIENTS: ${{ inputs.recipients }}
        REPRISE_ACTION_UPLOAD_RECORDING: ${{ inputs.upload-recording }}
        REPRISE_ACTION_RERUN: ${{ inputs.rerun }}
      run: '"$GITHUB_ACTION_PATH/packaging/github-action" run'
    - name: Save the baseline
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/reprise/baseline
        key: ${{ steps.baseline-cache.outputs.cache-primary-key }}
    # The paths are explicit, since a killed step may leave a recording that it has not encrypted.
    - name: Upload the results
      if: failure() && steps.run.outcome == 'failure'
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: |
          ${{ runner.temp }}/reprise/*.md
          ${{ runner.temp }}/reprise/recording.tar.zst${{ (inputs.recipients || inputs.upload-recording != 'true') && '.age' || '' }}
        retention-days: 7
