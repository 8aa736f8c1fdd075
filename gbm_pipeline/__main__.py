from gbm_pipeline.cli.app import main

main()
