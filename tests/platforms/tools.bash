# shellcheck shell=bash
# Sourced by each part.
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/setup.sh"

# One environment serves every part, as most of it is Python's own.
install_platforms() {
    platforms=$(realpath -m "${SG_PLATFORM_TOOLS:-build-platforms/tools}")
    python_environment "$platforms" numpy scipy pandas pyarrow scikit-learn matplotlib-base pytest 'xgboost=*=cpu*' \
        minio-server 'pyspark>=4' openjdk=17 kubernetes-server kubernetes-client kubernetes-helm \
        'onnxruntime=*=*cpu*' onnx 'shap=*=cpu*' optuna mlflow-skinny
    export PATH=$platforms/bin:$PATH:$PWD/build/tools JAVA_HOME=$platforms/lib/jvm
    export PYTHONPATH=$PWD/python:$PWD/tests/e2e PYTHONDONTWRITEBYTECODE=1
}

# run_tests FILE...: in a network of their own, which has only loopback, so that no platform can call home.
run_tests() {
    install_packages test
    # shellcheck disable=SC2016
    unshare --map-root-user --net sh -ec 'ip link set lo up; exec "$@"' sh \
        python -m pytest -q -rs -p no:cacheprovider "$@"
}
