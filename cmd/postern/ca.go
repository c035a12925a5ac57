package main

import "github.com/spf13/cobra"

func caCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ca",
		Short:   "Print the CA certificate that clients of the proxy must trust",
		Long:    "Print the CA certificate that clients of the proxy must trust. If there is no CA yet, make it.",
		Example: "  postern ca > postern-ca.pem",
		Args:    cobra.NoArgs,
	}
	flags := addConfigFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := flags.load()
		if err != nil {
			return err
		}
		ca, err := cfg.CA.Open()
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), struct {
				Certificate string `json:"certificate"`
			}{string(ca.PEM())})
		}
		_, err = cmd.OutOrStdout().Write(ca.PEM())
		return err
	}
	return cmd
}
