package main

import (
	"encoding/hex"
	"fmt"

	"github.com/spf13/cobra"

	"postern/internal/config"
)

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make a token for an agent or a user",
		Long: `Make a token. Give it to the agent or user, and put its token_sha256 in their
block of the config. Postern keeps neither, so the token is shown only this once.`,
		Args: cobra.NoArgs,
	}
	addConfigFlags(cmd) // as every command does, so that a wrapper can always pass them
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		token := config.NewToken()
		hash := config.HashToken(token)
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), struct {
				Token  string `json:"token"`
				SHA256 string `json:"token_sha256"`
			}{token, hex.EncodeToString(hash[:])})
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "token: %s\ntoken_sha256 = \"%x\"\n", token, hash)
		return err
	}
	return cmd
}
