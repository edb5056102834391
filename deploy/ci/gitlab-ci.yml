# A job for a driver's .gitlab-ci.yml: tries the pipeline's build on the whole lab.
#
# FARM_URL is a masked CI variable with what `farm token create ci --role pusher` prints. An earlier
# job leaves the driver in install/, and the repository keeps its expectations in ci/expectations.
---
conformance:
  stage: test
  image:
    name: $CI_REGISTRY_IMAGE/farm:0.1.0
    entrypoint: [""]
  interruptible: true
  variables:
    DRIVER: ci-$CI_PIPELINE_ID
  script:
    - farm push driver install --name "$DRIVER" --icd lib/libmydriver.so
    - farm submit --with-driver "$DRIVER" --suite cts --expectations ci/expectations --out results
  after_script:
    - farm builds remove "$DRIVER"
  allow_failure:
    # Only unexpected improvements: the expectations need an update.
    exit_codes: 2
  retry:
    max: 1
    # Incomplete: the lab's fault, not the driver's.
    exit_codes: 3
  artifacts:
    when: always
    paths: [results/]
    reports:
      junit: results/junit.xml
